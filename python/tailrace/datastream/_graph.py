"""The stream graph: operators, and the edges between them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, NamedTuple

from tailrace._core.session import Session
from tailrace.common.typeinfo import RowTypeInfo, TypeInformation
from tailrace.common.types import RowKind
from tailrace.datastream._runtime.subtask import Push, Subtask
from tailrace.datastream._user_code import UserCode

Build = Callable[[Subtask], Sequence[Push]]  # Instantiates an operator, and returns a Push for each input.


class Partitioning(Enum):
    """The values are Flink's ship strategy names."""

    FORWARD = "FORWARD"
    HASH = "HASH"
    BROADCAST = "BROADCAST"
    ROUND_ROBIN = "REBALANCE"
    RANDOM = "SHUFFLE"
    CUSTOM = "CUSTOM"


class Changelog(IntEnum):
    """As in include/tailrace_process.h."""

    INSERTS = 0
    RETRACTIONS = 1
    UPSERTS = 2

    @staticmethod
    def from_row_kinds(row_kinds: Collection[RowKind]) -> Changelog:
        if RowKind.UPDATE_BEFORE in row_kinds:
            return Changelog.RETRACTIONS
        if RowKind.UPDATE_AFTER in row_kinds:
            return Changelog.UPSERTS
        return Changelog.RETRACTIONS if RowKind.DELETE in row_kinds else Changelog.INSERTS


@dataclass(eq=False, repr=False)
class Edge:
    node: Node
    type: TypeInformation
    side_output_tag: str | None = None  # The tag of a side output.
    partitioning: Partitioning = Partitioning.FORWARD
    selector: UserCode | None = None
    key_type: TypeInformation | None = None
    partitioner: UserCode | None = None


@dataclass(eq=False, repr=False)
class Query:
    """The SQL query from which a source reads."""

    define: Callable[[Session, str, bool], str]  # Takes a table name and whether it is a batch job; returns SQL.
    read: Callable[[Subtask], tuple[list[Any], list[Any]]]  # The current batch's records and timestamps.
    is_on_first_worker: bool = False
    is_bounded: bool = True
    build: Build | None = None  # Optional deserialization of those records.
    record_count: int | None = None  # Of a collection.


@dataclass(eq=False, repr=False)
class SinkTable:
    """The table to which a sink operator writes."""

    columns: str = "`done` BOOLEAN"
    changelog: Changelog = Changelog.INSERTS
    table: str | None = None  # The name under which queries read it.
    options: dict[str, str] | None = None  # Otherwise, the options of its connector.
    partition: tuple[str, str] | None = None  # The name and the expression of an additional partition column.
    table_columns: str | None = None  # The connector table's declaration of `columns`, if it has metadata.


@dataclass(eq=False, repr=False)
class Node:
    kind: str  # Hashed into operator IDs, so each value is format.
    id: int  # In order of creation.
    inputs: list[tuple[Edge, ...]]  # Several edges into one input are a union.
    build: Build
    name: str
    uid: str | None = None
    parallelism: int | None = None
    max_parallelism: int | None = None
    description: str | None = None
    is_stateful: bool = False
    starts_chain: bool = False
    ends_chain: bool = False
    query: Query | None = None
    sink_table: SinkTable | None = None
    watermark_delay_ms: int | None = None  # Set if it generates watermarks.
    defers_watermarks: bool = False  # Its only watermark is the one at the end of its input.
    idle_timeout_ms: int = 0
    side_output_types: dict[str, TypeInformation] = field(default_factory=dict)

    def get_input_edges(self) -> list[Edge]:
        return [edge for union in self.inputs for edge in union]

    @property
    def needs_coercion(self) -> bool:
        """PyFlink prints a Row in Python, and serializes the records of any other sink through Java."""
        prints_rows = self.kind == "Print" and isinstance(self.get_input_edges()[0].type, RowTypeInfo)
        return self.sink_table is not None and not prints_rows

    @property
    def is_keyed(self) -> bool:
        return any(edge.partitioning is Partitioning.HASH for edge in self.get_input_edges())


class SinkOperator(NamedTuple):
    """What a Sink adds to the end of a stream."""

    kind: str  # Hashed into operator IDs, so each value is format.
    build: Build
    sink_table: SinkTable | None = None


def collect_upstream_nodes(sinks: list[Node]) -> list[Node]:
    """`sinks` and all their upstream nodes, in topological order."""
    visited, pending = set(sinks), list(sinks)
    while pending:
        for edge in pending.pop().get_input_edges():
            if edge.node not in visited:
                visited.add(edge.node)
                pending.append(edge.node)
    return sorted(visited, key=lambda node: node.id)
