"""Compiles a stream graph to processes and tables of a session. Consecutive operators on one worker are chained into a
stage, so a record enters the engine only for an exchange, state or watermark generation."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from zlib import crc32

from tailrace._core.exceptions import IllegalArgumentError
from tailrace._core.session import Session
from tailrace._core.settings import log_notice
from tailrace._core.sql import format_options, quote_identifier
from tailrace.datastream._graph import Changelog, Edge, Node, Partitioning, SinkTable, collect_upstream_nodes
from tailrace.datastream._runtime.stage import INPUT_FROM_COLUMN, ChainedOperator, Stage
from tailrace.datastream._runtime.subtask import JobProperties

# As in include/tailrace_process.h.
SAME_WORKER, BY_KEY, BROADCAST, ROUND_ROBIN, ONE_WORKER, BY_NUMBER = range(6)
_ROUTINGS = {Partitioning.FORWARD: SAME_WORKER, Partitioning.HASH: BY_KEY, Partitioning.BROADCAST: BROADCAST}
_NO_WATERMARK_CLAUSE = "WATERMARK FOR `at` AS NULLIF(`at`, `at`)"
_MAX_CHAIN_LENGTH = 100  # Each chained operator adds one or two Python stack frames.


def define_table(session: Session, name: str, columns: str, options: dict[str, str], clauses: str = "") -> str:
    """Returns the quoted table name."""
    options_sql = format_options(options)
    session.prepare(f"DROP TEMPORARY TABLE IF EXISTS {quote_identifier(name)}", "<stream>")
    session.prepare(
        f"CREATE TEMPORARY TABLE {quote_identifier(name)} ({columns}) {clauses} WITH ({options_sql})", "<stream>"
    )
    return quote_identifier(name)


def _compute_operator_ids(nodes: list[Node]) -> dict[Node, str]:
    """The IDs that checkpoints store. Without a uid, an ID depends on the kinds of the upstream operators, so that an
    edited job fails to resume rather than restore another operator's state."""
    operator_ids: dict[Node, str] = {}
    name_counts = Counter[str]()
    for node in nodes:
        input_signature = repr(
            [[(operator_ids[edge.node], edge.side_output_tag) for edge in union] for union in node.inputs]
        )
        name = node.uid or f"{node.kind}-{crc32(input_signature.encode()):08x}"
        name_counts[name] += 1
        if node.uid and name_counts[name] > 1:
            raise IllegalArgumentError(f"two operators have the uid {node.uid!r}; each must be unique")
        operator_ids[node] = name if name_counts[name] == 1 else f"{name}-{name_counts[name]}"
    return operator_ids


def _format_interval(duration_ms: int) -> str:
    seconds, ms = divmod(duration_ms, 1000)
    days, seconds = divmod(seconds, 86400)
    return (
        f"INTERVAL '{days} {seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{ms:03}' DAY(6) TO SECOND(3)"
    )


def format_watermark_clause(column: str, delay_ms: int) -> str:
    """A record exactly `delay_ms` behind the maximum timestamp is not late."""
    return f"WATERMARK FOR {column} AS {column} - {_format_interval(delay_ms + 1)}"


@dataclass(eq=False, repr=False)
class _ProcessDefinition:
    stage: Stage
    operator_names: list[str] = field(default_factory=list)
    inputs: list[tuple[str, int]] = field(default_factory=list)
    outputs: list[tuple[str, str, int]] = field(default_factory=list)


class Compiler:
    def __init__(
        self, session: Session, sinks: list[Node], job: JobProperties, parallelism: int, is_chaining_enabled: bool
    ) -> None:
        self._session, self._job, self._default_parallelism, self._is_chaining_enabled = (
            session,
            job,
            parallelism,
            is_chaining_enabled,
        )
        self._nodes = collect_upstream_nodes(sinks)
        self._operator_ids = _compute_operator_ids(self._nodes)
        self.worker_count = max([parallelism, *(node.parallelism or 1 for node in self._nodes)])
        self._operators: dict[Node, tuple[_ProcessDefinition, ChainedOperator]] = {}
        self._on_first_worker: set[Node] = set()  # Their records are only on worker 0.
        self._processes: list[_ProcessDefinition] = []
        self._inserts: dict[Node, str] = {}

    def define(self) -> dict[Node, str]:
        """Returns the INSERT statement of each sink."""
        for node in self._nodes:
            self._assign_to_stage(node)
            if node.sink_table:
                self._add_sink_table(node, node.sink_table)
        for process in self._processes:
            head = process.stage.head.node
            name = f"{' -> '.join(process.operator_names)} ({head.id})"
            uid = self._operator_ids[head] if head.is_stateful else None
            self._session.define_process(name, uid, process.inputs, process.outputs, process.stage)
        return self._inserts

    def _resolve_parallelism(self, node: Node) -> int:
        """1 or the worker count: state is partitioned over all workers, and one without input would stall the
        watermark."""
        requested = node.parallelism or self._default_parallelism
        actual = 1 if requested == 1 and not node.is_keyed and node.query is None else self.worker_count
        if actual != requested and node.parallelism and not (node.query and node.query.is_on_first_worker):
            log_notice(f"'{node.name}' runs on all {actual} workers, not on {requested}")
        return actual

    def _resolve_routing(self, edge: Edge, node: Node, parallelism: int) -> tuple[Edge, int]:
        is_on_first_worker = edge.node in self._on_first_worker
        if edge.partitioning is Partitioning.HASH:
            return edge, BY_KEY
        if parallelism == 1:
            return edge, SAME_WORKER if is_on_first_worker and edge.partitioning is Partitioning.FORWARD else ONE_WORKER
        if edge.partitioning is Partitioning.FORWARD and is_on_first_worker and node.parallelism:
            return Edge(edge.node, edge.type, edge.side_output_tag, Partitioning.ROUND_ROBIN), BY_NUMBER
        return edge, _ROUTINGS.get(edge.partitioning, BY_NUMBER)

    def _assign_to_stage(self, node: Node) -> None:
        parallelism = self._resolve_parallelism(node)
        chained_operator = ChainedOperator(node, is_non_parallel=parallelism < self.worker_count)
        routed_inputs = [
            (input_index, *self._resolve_routing(edge, node, parallelism))
            for input_index, union in enumerate(node.inputs)
            for edge in union
        ]
        stays_on_first_worker = all(
            routing == SAME_WORKER and edge.node in self._on_first_worker for _, edge, routing in routed_inputs
        )
        if parallelism == 1 or (node.query.is_on_first_worker if node.query else stays_on_first_worker):
            self._on_first_worker.add(node)
        if (
            len(routed_inputs) == 1
            and routed_inputs[0][2] == SAME_WORKER
            and self._can_chain(routed_inputs[0][1].node, node)
        ):
            edge = routed_inputs[0][1]
            process, predecessor = self._operators[edge.node]
            predecessor.chained.append((edge, chained_operator))
            chained_operator.depth = predecessor.depth + 1
        else:
            process = _ProcessDefinition(Stage(chained_operator, self._job))
            self._processes.append(process)
            self._connect_inputs(process, node, routed_inputs)
        process.operator_names.append(node.name)
        self._operators[node] = process, chained_operator

    def _can_chain(self, upstream: Node, node: Node) -> bool:
        """A stateful operator must be the head of its stage, because state belongs to the process."""
        if not self._is_chaining_enabled or self._operators[upstream][1].depth == _MAX_CHAIN_LENGTH:
            return False
        return not (
            node.is_stateful or node.starts_chain or upstream.ends_chain or self._generates_watermarks(upstream)
        )

    def _generates_watermarks(self, node: Node) -> bool:
        return node.watermark_delay_ms is not None and not self._job.is_batch_mode

    def _connect_inputs(
        self, process: _ProcessDefinition, node: Node, routed_inputs: list[tuple[int, Edge, int]]
    ) -> None:
        stage = process.stage
        if node.query:
            sql = node.query.define(self._session, f"$stream {self._operator_ids[node]}", self._job.is_batch_mode)
            process.inputs, stage.inputs = [(sql, SAME_WORKER)], [(0, False)]
            return
        tables = [
            self._add_output_table(edge, f"$stream {node.id}${index}")
            for index, (_, edge, _) in enumerate(routed_inputs)
        ]
        stage.is_sorted_by_key = (
            self._job.is_batch_mode
            and node.is_stateful
            and all(routed_input[2] == BY_KEY for routed_input in routed_inputs)
        )
        if stage.is_sorted_by_key:
            parts = (
                f"SELECT `route`, `ms`, `record`, {input_index} FROM {table}"
                for (input_index, _, _), table in zip(routed_inputs, tables, strict=True)
            )
            process.inputs = [(f"SELECT * FROM ({' UNION ALL '.join(parts)}) ORDER BY `route`, `ms`", BY_KEY)]
            stage.inputs = [(INPUT_FROM_COLUMN, True)]
            return
        for (input_index, _, routing), table in zip(routed_inputs, tables, strict=True):
            process.inputs.append((f"SELECT `route`, `ms`, `record` FROM {table}", routing))
            stage.inputs.append((input_index, routing == BY_KEY))

    def _add_output_table(self, edge: Edge, name: str) -> str:
        """Adds an output table for `edge` to the upstream stage, and returns the table reference that reads it."""
        process, chained_operator = self._operators[edge.node]
        columns = f"`route` {'BYTES' if edge.partitioning is Partitioning.HASH else 'INT'}, `ms` BIGINT, `record` BYTES"
        hint = ""
        if self._generates_watermarks(edge.node):
            clause = format_watermark_clause("`at`", edge.node.watermark_delay_ms or 0)
            columns += f", `at` TIMESTAMP(3), {_NO_WATERMARK_CLAUSE if edge.node.defers_watermarks else clause}"
            hint = f" /*+ OPTIONS('scan.watermark.idle-timeout' = '{edge.node.idle_timeout_ms} ms') */"
        chained_operator.output_edges.append((edge, len(process.outputs)))
        process.outputs.append((quote_identifier(name), columns, Changelog.INSERTS))
        return quote_identifier(name) + hint

    def _add_sink_table(self, node: Node, sink_table: SinkTable) -> None:
        process, chained_operator = self._operators[node]
        chained_operator.sink_output_index = len(process.outputs)
        table = sink_table.table or quote_identifier(f"$stream {node.id}")
        process.outputs.append((table, sink_table.columns, sink_table.changelog))
        if sink_table.table is not None:
            return
        columns, clauses, selected = sink_table.table_columns or sink_table.columns, "", "*"
        if sink_table.partition:
            partition_column, value = sink_table.partition
            columns, clauses, selected = (
                f"{columns}, {partition_column} STRING",
                f"PARTITIONED BY ({partition_column})",
                f"*, {value}",
            )
        options = sink_table.options or {"connector": "blackhole"}
        sink = define_table(self._session, f"$stream {self._operator_ids[node]}", columns, options, clauses)
        self._inserts[node] = f"INSERT INTO {sink} SELECT {selected} FROM {table}"
