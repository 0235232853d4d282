"""Sorting, ranking and deduplication."""

from collections.abc import Sequence
from typing import Any

from tailrace.dataframe._arguments import Columns, Names, check_choice, resolve_columns, to_list, to_names
from tailrace.table._node import format_select_list
from tailrace.table.expression import Expression
from tailrace.table.table import Table

Flags = bool | Sequence[bool]


def _expand_flags(flags: Flags | None, parameter: str, key_count: int) -> list[bool | None]:
    if flags is None or isinstance(flags, bool):
        return [flags] * key_count
    values = to_list(flags, parameter, bool)
    if len(values) != key_count:
        raise ValueError(f"{parameter} has {len(values)} values for {key_count} keys")
    return values


def _build_sort_keys(
    keys: Sequence[Expression[Any]], descending: Flags, nulls_first: Flags | None
) -> list[Expression[Any]]:
    """Where `nulls_first` is None, SQL's order applies, in which NULL is the smallest value."""
    if any(key._is_sort_key for key in keys):
        raise ValueError("a key must not have asc or desc; pass descending instead")
    flags = zip(
        _expand_flags(descending, "descending", len(keys)),
        _expand_flags(nulls_first, "nulls_first", len(keys)),
        strict=True,
    )
    return [
        key._build_sort_key(bool(is_descending), not is_descending if are_nulls_first is None else are_nulls_first)
        for key, (is_descending, are_nulls_first) in zip(keys, flags, strict=True)
    ]


def sort_table(table: Table, by: Columns, descending: Flags, nulls_first: Flags | None) -> Table:
    if by is None:
        raise TypeError("sort() needs the columns to sort by")
    # By default NULL is the largest value here, as in the Table API.
    nulls_first = descending if nulls_first is None else nulls_first
    return table.order_by(*_build_sort_keys(resolve_columns(table, by, "by"), descending, nulls_first))


def _keep_first_rows(
    table: Table, keys: Sequence[Expression[Any]], order: Sequence[Expression[Any]], row_count: int, operation: str
) -> Table:
    scope = table._create_scope()
    partition = f"PARTITION BY {scope.render_list(keys)} " if keys else ""
    ranked = (
        f"SELECT *, ROW_NUMBER() OVER ({partition}ORDER BY {scope.render_list(order)}) AS `$rank` FROM {table._source}"
    )
    condition = "= 1" if row_count == 1 else f"<= {row_count}"
    return table._derive(
        f"SELECT {format_select_list(table._get_select_items())} FROM ({ranked}) WHERE `$rank` {condition}", operation
    )


def keep_top_rows(
    table: Table,
    n: int,
    partition_by: Names | None,
    order_by: Columns | None,
    descending: Flags,
    nulls_first: Flags | None,
) -> Table:
    if type(n) is not int or n < 1:
        raise ValueError(f"n must be an integer of at least 1, not {n!r}")
    if order_by is None or (isinstance(order_by, list | tuple) and not order_by):
        raise TypeError("top_n() needs order_by")
    keys = resolve_columns(table, to_names(partition_by or None, "partition_by") or None, "partition_by")
    order = _build_sort_keys(resolve_columns(table, order_by, "order_by"), descending, nulls_first)
    return _keep_first_rows(table, keys, order, n, "top_n")


def deduplicate_table(
    table: Table, subset: Names | None, keep: str, order_by: Columns | None, nulls_first: Flags | None
) -> Table:
    keeps_last = check_choice(keep, "keep", ("first", "last")) == "last"
    if nulls_first is not None and order_by is None:
        raise ValueError("nulls_first needs order_by")
    if subset is None:
        if order_by is not None:
            raise ValueError("order_by needs a subset: rows that are equal in all columns have no order")
        return table.distinct()
    order = resolve_columns(table, order_by, "order_by") or [Expression._build_call("PROCTIME")]
    keys = resolve_columns(table, to_names(subset, "subset"), "subset")
    return _keep_first_rows(table, keys, _build_sort_keys(order, keeps_last, nulls_first), 1, "drop_duplicates")
