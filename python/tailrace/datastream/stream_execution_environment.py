"""The entry point of a DataStream program."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tailrace._core.exceptions import IllegalArgumentError
from tailrace._core.files import add_python_files, unpack_archive
from tailrace._core.job import Job
from tailrace._core.session import Session
from tailrace._core.settings import log_notice
from tailrace.common._settings import get_duration_ms, set_duration_ms
from tailrace.common.configuration import Configuration
from tailrace.common.execution_config import ExecutionConfig
from tailrace.common.io import InputFormat
from tailrace.common.job_client import JobClient
from tailrace.common.job_execution_result import JobExecutionResult
from tailrace.common.typeinfo import TypeInformation
from tailrace.common.watermark_strategy import WatermarkStrategy
from tailrace.datastream import _sources
from tailrace.datastream._compile import Compiler
from tailrace.datastream._graph import Build, Edge, Node, Query, SinkTable, collect_upstream_nodes
from tailrace.datastream._legacy_environment import LegacyEnvironment
from tailrace.datastream._runtime.operators import build_pass_through
from tailrace.datastream._runtime.subtask import JobProperties
from tailrace.datastream._user_code import UserCode
from tailrace.datastream.checkpoint_config import CheckpointConfig
from tailrace.datastream.checkpointing_mode import CheckpointingMode
from tailrace.datastream.connectors.base import Source
from tailrace.datastream.connectors.hybrid_source import HybridSource, _assign_position
from tailrace.datastream.data_stream import DataStream
from tailrace.datastream.execution_mode import RuntimeExecutionMode
from tailrace.datastream.functions import SourceFunction
from tailrace.datastream.output_tag import resolve_type_info

if TYPE_CHECKING:
    from tailrace.datastream._cache import StreamCache
    from tailrace.datastream.slot_sharing_group import SlotSharingGroup

__all__ = ["StreamExecutionEnvironment"]

_MODE_KEY, _PARALLELISM_KEY = "execution.runtime-mode", "parallelism.default"
_DEFAULT_JOB_NAME = "Flink Streaming Job"
_KEY_GROUPS = 1024
_BUNDLE_RECORDS = 1000
_WATERMARK_PERIOD_KEYS = ("pipeline.auto-watermark-interval", "python.fn-execution.bundle.size")
_DATASTREAM_KEYS = (
    "pipeline.auto-watermark-interval",
    "pipeline.max-parallelism",
    "pipeline.operator-chaining.enabled",
    "pipeline.auto-generate-uids",
)


class _SessionConfiguration(Configuration):
    """Forwards each change to the session, which validates it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._values.update(session.settings)
        self._session = session

    def _store(self, key: str, value: str) -> None:
        if key == _MODE_KEY and value.upper() == "AUTOMATIC":
            self._session.reset(key)
        elif key not in _DATASTREAM_KEYS:
            self._session.set(key, value)
        super()._store(key, value)

    def _discard(self, key: str) -> None:
        if key in self._session.settings:
            self._session.reset(key)
        super()._discard(key)


class StreamExecutionEnvironment(LegacyEnvironment):
    _default_local_parallelism: int | None = None

    def __init__(self, configuration: Configuration | None = None) -> None:
        self._session = Session()
        self._settings = _SessionConfiguration(self._session)
        self._config = ExecutionConfig(self._settings)
        self._checkpoint_config = CheckpointConfig(self._settings)
        self._node_count = self._hybrid_source_count = 0
        self._pending_nodes: list[Node] = []  # The nodes of the next job.
        self._inserts: list[str] = []  # The INSERT statements of the next job, from the Table API.
        self._table_nodes: list[Node] = []  # These run whenever a query reads them.
        self._caches: list[StreamCache] = []
        self._logged_calls: set[str] = set()
        if configuration is not None:
            self.configure(configuration)

    @staticmethod
    def get_execution_environment(configuration: Configuration | None = None) -> StreamExecutionEnvironment:
        return StreamExecutionEnvironment(configuration)

    def _log_no_effect(self, call: str, reason: str) -> None:
        if call not in self._logged_calls:
            self._logged_calls.add(call)
            log_notice(f"{call} has no effect: {reason}")

    # ---- Sources ----

    def _add_node(self, kind: str, inputs: list[tuple[Edge, ...]], build: Build, **fields: Any) -> Node:
        self._node_count += 1
        node = Node(kind, self._node_count, inputs, build, kind, **fields)
        (self._table_nodes if node.sink_table and node.sink_table.table else self._pending_nodes).append(node)
        return node

    def _add_source(self, query: Query, type_info: TypeInformation, name: str) -> DataStream:
        node = self._add_node("Source", [], query.build or build_pass_through, query=query)
        return DataStream(self, [Edge(node, type_info)], node).name(name)

    def from_collection(self, collection: Iterable[Any], type_info: TypeInformation | None = None) -> DataStream:
        """Takes any iterable. One without a length is read while the job runs, and may block or be unbounded."""
        record_type = resolve_type_info(type_info)
        query = _sources.create_collection_query(collection, record_type)
        return self._apply_time_characteristic(self._add_source(query, record_type, "Collection Source"))

    def add_source(
        self,
        source_func: SourceFunction | Source,
        source_name: str = "Custom Source",
        type_info: TypeInformation | None = None,
    ) -> DataStream:
        if isinstance(source_func, Source):
            stream = self.from_source(source_func, WatermarkStrategy.no_watermarks(), source_name, type_info)
            return self._apply_time_characteristic(stream)
        if not isinstance(source_func, SourceFunction):
            raise TypeError(
                f"add_source takes a SourceFunction, not {source_func!r}; try from_source or from_collection"
            )
        code, record_type = UserCode(source_func), resolve_type_info(type_info)
        query = _sources.create_iterator_query(lambda: code.create_instance().run(), record_type)
        return self._apply_time_characteristic(self._add_source(query, record_type, source_name))

    def from_source(
        self,
        source: Source,
        watermark_strategy: WatermarkStrategy,
        source_name: str,
        type_info: TypeInformation | None = None,
    ) -> DataStream:
        if not isinstance(source, Source):
            raise TypeError(f"from_source takes a Source, such as a FileSource, not {source!r}")
        if isinstance(source, HybridSource):
            return self._read_hybrid_source(source, watermark_strategy, source_name, type_info)
        return self._read_source(source, watermark_strategy, source_name, type_info)

    def _read_hybrid_source(
        self, source: HybridSource, strategy: WatermarkStrategy, source_name: str, type_info: TypeInformation | None
    ) -> DataStream:
        """Each part has its own watermark, so a part that has not started holds back that of the union."""
        self._hybrid_source_count += 1
        streams: list[DataStream] = []
        for position, part in enumerate(source._sources):
            part_strategy = strategy
            if position and strategy._idle_timeout_ms and not part._create_watermarked_query(strategy):
                self._log_no_effect("with_idleness", "a later part of a HybridSource would be idle before its start")
                part_strategy = replace(strategy, _idle_timeout_ms=0)
            record_type = streams[0].get_type() if streams else type_info
            streams.append(
                self._read_source(part, part_strategy, source_name, record_type, (self._hybrid_source_count, position))
            )
        union = streams[0].union(*streams[1:])
        return union._transform("HybridSource", build_pass_through, union.get_type()).name(source_name)

    def _read_source(
        self,
        source: Source,
        watermark_strategy: WatermarkStrategy,
        source_name: str,
        type_info: TypeInformation | None,
        hybrid_position: tuple[int, int] | None = None,
    ) -> DataStream:
        watermarked = source._create_watermarked_query(watermark_strategy)
        query, record_type = watermarked or source._create_query()
        if hybrid_position:
            query = _assign_position(query, *hybrid_position)
        stream = self._add_source(query, type_info or record_type, source_name)
        if watermarked or (watermark_strategy._assigner is None and not source._has_timestamps()):
            return stream
        if not source._is_ordered():
            watermark_strategy = replace(watermark_strategy, _delay_ms=None)
        return stream._with_source_watermarks(watermark_strategy)

    def create_input(self, input_format: InputFormat, type_info: TypeInformation | None = None) -> DataStream:
        return self.from_source(input_format._source, WatermarkStrategy.no_watermarks(), "Input Format", type_info)

    # ---- Jobs ----

    def _define_graph(self, sinks: list[Node]) -> tuple[list[str], dict[str, str]]:
        """Defines `sinks` and all stream tables in the session. Returns the INSERT statements and their settings."""
        mode = self._settings.get_string(_MODE_KEY, "").upper()
        if mode == "AUTOMATIC":
            is_batch_mode = all(
                node.query.is_bounded for node in collect_upstream_nodes(sinks + self._table_nodes) if node.query
            )
        else:
            is_batch_mode = self._session.settings.get(_MODE_KEY, "").upper() == "BATCH"
        for node in (
            () if self._config.has_auto_generated_uids_enabled() else collect_upstream_nodes(sinks + self._table_nodes)
        ):
            if (node.is_stateful or node.query) and node.uid is None:
                raise ValueError(
                    f"'{node.name}' has state and no uid, and auto-generated uids are disabled; call uid() on it"
                )
        max_parallelism = self.get_max_parallelism()
        properties = JobProperties(
            is_batch_mode,
            self._config.get_global_job_parameters(),
            max_parallelism if max_parallelism > 0 else _KEY_GROUPS,
        )
        for node in collect_upstream_nodes(sinks + self._table_nodes):
            node.defers_watermarks = node.watermark_delay_ms is not None and self._ends_before_first_watermark(node)
        parallelism = int(self._session.settings.get(_PARALLELISM_KEY, 0)) or self.get_default_local_parallelism()
        # The autoscaler may add workers later, so even a job that starts with one is compiled for several.
        is_autoscaled = self._session.settings.get("job.autoscaler.enabled", "").strip().lower() == "true"
        planned_parallelism = max(parallelism, 2) if is_autoscaled else parallelism
        compiler = Compiler(
            self._session, sinks + self._table_nodes, properties, planned_parallelism, self.is_chaining_enabled()
        )
        with self._session.lock:
            inserts = list(compiler.define().values())
        worker_count = compiler.worker_count if compiler.worker_count > planned_parallelism else parallelism
        return inserts, {_PARALLELISM_KEY: str(worker_count), _MODE_KEY: "BATCH" if is_batch_mode else "STREAMING"}

    def _ends_before_first_watermark(self, node: Node) -> bool:
        """Whether PyFlink would pass all the records of `node` in one bundle, before its first periodic watermark. A
        program that sets either period expects watermarks between them."""
        if any(self._settings.contains_key(key) or key in self._session.settings for key in _WATERMARK_PERIOD_KEYS):
            return False
        counts = [source.query.record_count for source in collect_upstream_nodes([node]) if source.query]
        return all(count is not None and count <= _BUNDLE_RECORDS for count in counts)

    def _collect_sinks(self) -> list[Node]:
        """As in Flink, an operator runs even if nothing reads it."""
        consumed = {edge.node for node in self._pending_nodes + self._table_nodes for edge in node.get_input_edges()}
        for node in [
            node
            for node in self._pending_nodes
            if node not in consumed and node.sink_table is None and node.query is None
        ]:
            self._add_node(
                "Discard", [(Edge(node, resolve_type_info(None)),)], build_pass_through, sink_table=SinkTable()
            )
        return [node for node in self._pending_nodes if node.sink_table]

    @contextmanager
    def _override_settings(self, settings: dict[str, str]) -> Iterator[None]:
        previous = dict(self._session.settings)
        with self._session.lock:
            try:
                for key, value in settings.items():
                    self._session.set(key, value)
                yield
            finally:
                for key in settings:
                    self._session.set(key, previous[key]) if key in previous else self._session.reset(key)

    def _start_job(self, job_name: str | None, settings: dict[str, str], *, is_collected: bool = False) -> Job:
        sinks, attached_inserts = self._collect_sinks(), self._inserts
        if not sinks and not attached_inserts:
            raise IllegalArgumentError("the program has nothing to run: add a sink, such as print(), before execute()")
        self._pending_nodes, self._inserts = [], []
        for cache in self._caches:
            cache.reuse_if_complete()
        inserts, required_settings = self._define_graph(sinks)
        job_nodes = collect_upstream_nodes(sinks)
        recording_caches = [cache for cache in self._caches if cache.node in job_nodes and cache.node.query is None]
        for cache in recording_caches:
            cache.start_recording(required_settings[_MODE_KEY] == "BATCH")
        # A name identifies the job's checkpoints, so the default one must not make unrelated jobs the same.
        name_setting = {} if not job_name or job_name == _DEFAULT_JOB_NAME else {"pipeline.name": job_name}
        with self._override_settings(settings | required_settings | name_setting):
            statements = "".join(f"{insert};\n" for insert in inserts + attached_inserts)
            job = self._session.prepare_job(f"EXECUTE STATEMENT SET BEGIN\n{statements}END", "<stream>")
        for cache in recording_caches:
            cache.job = job
        if is_collected or recording_caches:
            job.native.require_result()
        return job.start()

    def execute_async(self, job_name: str | None = _DEFAULT_JOB_NAME) -> JobClient:
        return JobClient(self._start_job(job_name, {}))

    def execute(self, job_name: str | None = None) -> JobExecutionResult:
        """Runs the operators added since the last job, and waits for completion."""
        return self.execute_async(job_name).get_job_execution_result().result()

    def get_execution_plan(self) -> str:
        """The operators and their inputs, as JSON."""
        import json

        nodes = [
            {
                "id": node.id,
                "type": node.name,
                "pact": "Data Source" if node.query else "Data Sink" if node.sink_table else "Operator",
                "contents": node.description or node.name,
                "parallelism": node.parallelism or self.get_parallelism(),
                "predecessors": [
                    {"id": edge.node.id, "ship_strategy": edge.partitioning.value} for edge in node.get_input_edges()
                ],
            }
            for node in collect_upstream_nodes(self._pending_nodes)
        ]
        return json.dumps({"nodes": nodes}, indent=2)

    def close(self) -> None:
        self._pending_nodes, self._inserts = [], []

    # ---- Settings ----

    def configure(self, configuration: Configuration) -> None:
        self._settings.add_all(configuration)
        if files := configuration.get_string("python.files", None):
            add_python_files(files)

    def get_config(self) -> ExecutionConfig:
        return self._config

    def set_parallelism(self, parallelism: int) -> StreamExecutionEnvironment:
        self._config.set_parallelism(parallelism)
        return self

    def get_parallelism(self) -> int:
        return self._settings.get_integer(_PARALLELISM_KEY, self.get_default_local_parallelism())

    def set_max_parallelism(self, max_parallelism: int) -> StreamExecutionEnvironment:
        self._config.set_max_parallelism(max_parallelism)
        return self

    def get_max_parallelism(self) -> int:
        return self._config.get_max_parallelism()

    def get_default_local_parallelism(self) -> int:
        return StreamExecutionEnvironment._default_local_parallelism or len(os.sched_getaffinity(0))

    def set_default_local_parallelism(self, parallelism: int) -> None:
        StreamExecutionEnvironment._default_local_parallelism = parallelism

    def set_runtime_mode(self, execution_mode: RuntimeExecutionMode) -> StreamExecutionEnvironment:
        self._settings.set_string(_MODE_KEY, execution_mode.name)
        return self

    def set_buffer_timeout(self, timeout_millis: int) -> StreamExecutionEnvironment:
        set_duration_ms(self._settings, "execution.buffer-timeout.interval", timeout_millis)
        return self

    def get_buffer_timeout(self) -> int:
        return get_duration_ms(self._settings, "execution.buffer-timeout.interval", 100)

    def disable_operator_chaining(self) -> StreamExecutionEnvironment:
        self._settings.set_boolean("pipeline.operator-chaining.enabled", False)
        return self

    def is_chaining_enabled(self) -> bool:
        return self._settings.get_boolean("pipeline.operator-chaining.enabled", True)

    def is_chaining_of_operators_with_different_max_parallelism_enabled(self) -> bool:
        return True

    def register_slot_sharing_group(self, slot_sharing_group: SlotSharingGroup) -> StreamExecutionEnvironment:
        self._log_no_effect("register_slot_sharing_group", "every worker runs every operator")
        return self

    # ---- Checkpoints ----

    def get_checkpoint_config(self) -> CheckpointConfig:
        return self._checkpoint_config

    def enable_checkpointing(self, interval: int, mode: CheckpointingMode | None = None) -> StreamExecutionEnvironment:
        self.get_checkpoint_config().set_checkpoint_interval(interval)
        if mode is not None:
            self.get_checkpoint_config().set_checkpointing_mode(mode)
        return self

    def get_checkpoint_interval(self) -> int:
        return self.get_checkpoint_config().get_checkpoint_interval()

    def get_checkpointing_mode(self) -> CheckpointingMode:
        return self.get_checkpoint_config().get_checkpointing_mode()

    get_checkpointing_consistency_mode = get_checkpointing_mode

    def is_unaligned_checkpoints_enabled(self) -> bool:
        return self.get_checkpoint_config().is_unaligned_checkpoints_enabled()

    def is_force_unaligned_checkpoints(self) -> bool:
        return self.get_checkpoint_config().is_force_unaligned_checkpoints()

    def enable_changelog_state_backend(self, enabled: bool) -> StreamExecutionEnvironment:
        self._settings.set_boolean("state.changelog.enabled", enabled)
        return self

    def is_changelog_state_backend_enabled(self) -> bool | None:
        key = "state.changelog.enabled"
        return self._settings.get_boolean(key, False) if self._settings.contains_key(key) else None

    def set_default_savepoint_directory(self, directory: str) -> StreamExecutionEnvironment:
        self._settings.set_string("execution.checkpointing.savepoint-dir", directory)
        return self

    def get_default_savepoint_directory(self) -> str | None:
        return self._settings.get_string("execution.checkpointing.savepoint-dir", None)

    # ---- Dependencies ----

    def add_python_file(self, file_path: str) -> None:
        add_python_files(file_path)

    def set_python_requirements(self, requirements_file_path: str, requirements_cache_dir: str | None = None) -> None:
        self._log_no_effect("set_python_requirements", "functions run in this process; install those with pip")

    def add_python_archive(self, archive_path: str, target_dir: str | None = None) -> None:
        unpack_archive(archive_path, target_dir)

    def set_python_executable(self, python_exec: str) -> None:
        self._log_no_effect("set_python_executable", f"functions run in this process, under {sys.executable}")

    def register_cached_file(self, file_path: str, name: str, executable: bool = False) -> None:
        self._log_no_effect("register_cached_file", "functions run in this process, and can open the file itself")

    def add_jars(self, *jars_path: str) -> None:
        """For Java functions. Connectors and formats are built in, and need no jar."""
        self._append_urls("pipeline.jars", jars_path)

    def add_classpaths(self, *classpaths: str) -> None:
        self._append_urls("pipeline.classpaths", classpaths)

    def _append_urls(self, key: str, urls: Iterable[str]) -> None:
        previous_urls = Configuration.parse_list_value(self._session.settings.get(key, ""))
        self._settings.set_string(key, ";".join([*previous_urls, *urls]))
