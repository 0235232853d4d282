"""The methods of DataFrame that write it. Each waits for its job, unless it adds to a `statement_set`."""

from collections.abc import Mapping
from typing import Any

from tailrace.dataframe import _options
from tailrace.dataframe._arguments import Names, check_choice, check_name, check_type, raise_as_value_error
from tailrace.table import StatementSet, Table, TableDescriptor


class WriterMethods:
    _table: Table

    def _write(self, target: str | TableDescriptor, overwrite: bool, statement_set: StatementSet | None) -> None:
        check_type(statement_set, "statement_set", StatementSet, type(None))
        if statement_set is not None and statement_set._context.session is not self._table._context.session:
            raise ValueError("statement_set belongs to another environment than the frame")
        with raise_as_value_error():
            if statement_set is None:
                self._table.execute_insert(target, overwrite).wait()
            else:
                statement_set.add_insert(target, self._table, overwrite)

    def _write_files(
        self,
        path: str,
        file_format: str,
        *,
        mode: str = "append",
        partition_by: Names | None = None,
        statement_set: StatementSet | None = None,
        **keywords: Any,
    ) -> None:
        overwrite = check_choice(mode, "mode", ("append", "overwrite")) == "overwrite"
        options = _options.create_file_options(path, file_format, _options.FILE_SINK_KEYWORDS, keywords)
        self._write(options.to_descriptor(None, partition_by), overwrite, statement_set)

    def write_parquet(self, path: str, **keywords: Any) -> None:
        """Takes `mode`, `partition_by`, `statement_set`, `connector_options`, `format_options`, and a keyword for
        each common option."""
        self._write_files(path, "parquet", **keywords)

    def write_json(self, path: str, **keywords: Any) -> None:
        """Takes the keywords of `write_parquet`, with those of the JSON format."""
        self._write_files(path, "json", **keywords)

    def write_kafka(
        self,
        bootstrap_servers: str,
        *,
        topic: str,
        delivery_guarantee: str = "at-least-once",
        statement_set: StatementSet | None = None,
        **keywords: Any,
    ) -> None:
        check_choice(delivery_guarantee, "delivery_guarantee", ("none", "at-least-once", "exactly-once"))
        options = _options.create_kafka_options(
            bootstrap_servers, check_name(topic, "topic"), _options.KAFKA_SINK_KEYWORDS, **keywords
        )
        self._write(options.add({"sink.delivery-guarantee": delivery_guarantee}).to_descriptor(), False, statement_set)

    def write_generic(
        self, connector: str, *, options: Mapping[str, str], statement_set: StatementSet | None = None
    ) -> None:
        self._write(_options.create_generic_options(connector, options).to_descriptor(), False, statement_set)

    def write_catalog_table(
        self, path: str, *, overwrite: bool = False, statement_set: StatementSet | None = None
    ) -> None:
        self._write(check_name(path, "path"), check_type(overwrite, "overwrite", bool), statement_set)
