"""Arrow arrays as Python values, with nothing lost that `to_pylist` loses."""

from contextlib import suppress
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.formats.tables import nested
from mapreduce.formats.tables.column_types import TEMPORAL, kind_of, walk
from mapreduce.records import arrays

_NAT = -(2**63)  # the count that pandas takes for "not a time"


class MapItems(list[tuple[Any, Any]]):
    """The (key, value) pairs of a map. Its class tells it from a list when it is written."""

    __slots__ = ()


class Ticks:
    """A date or time that Python's classes cannot hold, as the number that Arrow stores."""

    def __init__(self, count: int, arrow_type: pa.DataType) -> None:
        self.count, self.type = count, arrow_type

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ticks) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.count)

    def __repr__(self) -> str:
        return f"Ticks({self.count}, {self.type})"

    def to_arrow(self) -> pa.Array:
        return pa.array([self.count], _storage(self.type)).view(self.type)

    def __str__(self) -> str:
        return str(self.to_arrow().cast(pa.string())[0])


def _storage(temporal: pa.DataType) -> pa.DataType:
    return pa.int32() if temporal.bit_width == 32 else pa.int64()


def to_python(array: pa.Array) -> list[Any]:
    array = nested.decoded(array) if pa.types.is_dictionary(array.type) else array
    values: list[Any]
    if not any(kind_of(each) in {"maps", *TEMPORAL} for _, each in walk(array.type)):
        values = array.to_pylist()
        return values
    array = nested.decoded(array)
    if (kind := kind_of(array.type)) in TEMPORAL:
        return _temporal(array)
    if kind == "structs":
        values = as_dicts(array)
    else:
        offsets, inner = nested.elements(array)
        spans = pairwise(offsets.tolist())
        if kind == "maps":
            pairs = list(zip(*map(to_python, inner.flatten()), strict=True))
            values = [MapItems(pairs[start:stop]) for start, stop in spans]
        else:
            items = to_python(inner)
            values = [items[start:stop] for start, stop in spans]
    for row in np.flatnonzero(arrays.to_mask(array.is_null())).tolist():
        values[row] = None
    return values


def as_tuples(structs: pa.Array) -> list[tuple[Any, ...]]:
    return list(zip(*map(to_python, structs.flatten()), strict=True)) or [()] * len(structs)


def as_dicts(structs: pa.Array) -> list[Any]:
    columns = list(map(to_python, structs.flatten()))
    rows = zip(*columns, strict=True) if columns else repeat((), len(structs))
    return list(map(dict, map(zip, repeat(structs.type.names), rows)))


def _temporal(array: pa.Array) -> list[Any]:
    counts = array.view(_storage(array.type))
    # Of these, `to_pylist` silently drops the nanoseconds or makes a missing value.
    if array.type != pa.time64("ns") and _NAT not in arrays.to_numbers(counts):
        with suppress(ValueError, OverflowError):
            values: list[Any] = array.to_pylist()
            return values
    return list(map(_one_temporal, array, counts.to_pylist()))


def _one_temporal(scalar: pa.Scalar, count: int | None) -> Any:
    if count is None:
        return None
    if count != _NAT and not (scalar.type == pa.time64("ns") and count % 1000):
        with suppress(ValueError, OverflowError):
            return scalar.as_py()
    return Ticks(count, scalar.type)
