"""PyFlink 1's table sinks, on the filesystem connector."""

import os
from collections.abc import Mapping, Sequence

from tailrace._core.files import strip_file_scheme
from tailrace._core.settings import get_checkpoint_directory
from tailrace.table.schema import Schema
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.types import DataType

__all__ = ["CsvTableSink", "TableSink", "WriteMode"]


class WriteMode:
    NO_OVERWRITE = 0
    OVERWRITE = 1


class TableSink:
    def __init__(self, descriptor: TableDescriptor) -> None:
        self._descriptor = descriptor

    def _complete_output(self, settings: Mapping[str, str]) -> None:
        pass


class CsvTableSink(TableSink):
    """Writes part files to the directory `path`. A finished job with one writer replaces that with one file."""

    def __init__(
        self,
        field_names: Sequence[str],
        field_types: Sequence[DataType],
        path: str,
        field_delimiter: str = ",",
        num_files: int = -1,
        write_mode: int | None = None,
    ) -> None:
        if write_mode not in (None, WriteMode.NO_OVERWRITE, WriteMode.OVERWRITE):
            raise ValueError(f"write_mode must be a WriteMode, not {write_mode!r}")
        options = {
            "connector.type": "filesystem",
            "connector.path": os.fspath(path),
            "format.type": "csv",
            "format.field-delimiter": field_delimiter,
            "format.write-mode": "OVERWRITE" if write_mode == WriteMode.OVERWRITE else "NO_OVERWRITE",
        }
        schema = Schema.new_builder().from_fields(field_names, field_types).build()
        super().__init__(TableDescriptor(options)._copy_with(_schema=schema))
        self._path = strip_file_scheme(path).rstrip("/")
        self._file_count = num_files

    def _complete_output(self, settings: Mapping[str, str]) -> None:
        import shutil

        writer_count = self._file_count if self._file_count > 0 else int(settings.get("parallelism.default", 0))
        # A job with checkpoints may resume, and must then find the part files that it has committed.
        if writer_count != 1 or "://" in self._path or get_checkpoint_directory(settings):
            return
        # Numbers in the names have no leading zeros, so a shorter name is an earlier file.
        names = sorted(os.listdir(self._path), key=lambda name: (len(name), name))
        if not all(name.startswith("part-") for name in names):
            return  # The directory also holds files of the user's.
        merged_path = f"{self._path}.{os.getpid()}.new"
        with open(merged_path, "wb") as merged_file:
            for name in names:
                with open(os.path.join(self._path, name), "rb") as part_file:
                    shutil.copyfileobj(part_file, merged_file)
        shutil.rmtree(self._path)
        os.rename(merged_path, self._path)
