"""The compaction of a FileSink. The engine writes as few files as possible, so that none has to be merged."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from tailrace._core.settings import log_notice


@dataclass(frozen=True)
class FileCompactStrategy:
    _file_size_bytes: int | None

    @staticmethod
    def builder() -> FileCompactStrategy.Builder:
        return FileCompactStrategy.Builder()

    def _to_options(self) -> dict[str, str]:
        size = {} if self._file_size_bytes is None else {"compaction.file-size": f"{self._file_size_bytes} bytes"}
        return {"auto-compaction": "true", **size}

    class Builder:
        _file_size_bytes: int | None = None

        def enable_compaction_on_checkpoint(self, num_checkpoints_before_compaction: int) -> Self:
            if num_checkpoints_before_compaction != 1:
                log_notice("num_checkpoints_before_compaction has no effect: each checkpoint commits its own files")
            return self

        def set_size_threshold(self, size_threshold: int) -> Self:
            self._file_size_bytes = size_threshold
            return self

        def set_num_compact_threads(self, num_compact_threads: int) -> Self:
            """Compaction is not a separate step, so it has no threads."""
            return self

        def build(self) -> FileCompactStrategy:
            return FileCompactStrategy(self._file_size_bytes)


class FileCompactor:
    @staticmethod
    def concat_file_compactor(file_delimiter: bytes | None = None) -> FileCompactor:
        if file_delimiter:
            raise NotImplementedError("file_delimiter is not supported: files are never concatenated")
        return FileCompactor()

    @staticmethod
    def identical_file_compactor() -> FileCompactor:
        return FileCompactor()
