"""The BITMAP methods of Expression."""

from collections.abc import Callable
from typing import Any

from tailrace.table._node import Node


def _create_scalar(name: str) -> Callable[[Node], Any]:
    return lambda self: self._build_call(name, self)


def _create_binary(name: str) -> Callable[[Node, Any], Any]:
    return lambda self, bitmap2: self._build_call(name, self, bitmap2)


def _create_aggregate(name: str) -> Callable[[Node], Any]:
    return lambda self: self._build_aggregate(name, self)


class BitmapMethods(Node):
    bitmap_build = _create_scalar("BITMAP_BUILD")
    bitmap_cardinality = _create_scalar("BITMAP_CARDINALITY")
    bitmap_from_bytes = _create_scalar("BITMAP_FROM_BYTES")
    bitmap_to_array = _create_scalar("BITMAP_TO_ARRAY")
    bitmap_to_bytes = _create_scalar("BITMAP_TO_BYTES")
    bitmap_to_string = _create_scalar("BITMAP_TO_STRING")
    bitmap_and = _create_binary("BITMAP_AND")
    bitmap_andnot = _create_binary("BITMAP_ANDNOT")
    bitmap_or = _create_binary("BITMAP_OR")
    bitmap_xor = _create_binary("BITMAP_XOR")
    bitmap_and_agg = _create_aggregate("BITMAP_AND_AGG")
    bitmap_and_cardinality_agg = _create_aggregate("BITMAP_AND_CARDINALITY_AGG")
    bitmap_build_agg = _create_aggregate("BITMAP_BUILD_AGG")
    bitmap_build_cardinality_agg = _create_aggregate("BITMAP_BUILD_CARDINALITY_AGG")
    bitmap_or_agg = _create_aggregate("BITMAP_OR_AGG")
    bitmap_or_cardinality_agg = _create_aggregate("BITMAP_OR_CARDINALITY_AGG")
    bitmap_xor_agg = _create_aggregate("BITMAP_XOR_AGG")
    bitmap_xor_cardinality_agg = _create_aggregate("BITMAP_XOR_CARDINALITY_AGG")
