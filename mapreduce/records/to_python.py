"""Arrow arrays as Python values, with nothing lost that `to_pylist` loses."""

from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.records import arrays, nested
from mapreduce.records.arrow_types import TEMPORAL, kind_of, walk

_NAT = -(2**63)  # the count that pandas takes for "not a time"
SECOND_NS = 10**9
DAY_NS = 86_400 * SECOND_NS
UNIT_NS = {
    "W": 7 * DAY_NS,
    "D": DAY_NS,
    "h": 3600 * SECOND_NS,
    "m": 60 * SECOND_NS,
    "s": SECOND_NS,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}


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

    @property
    def total_ns(self) -> int:
        """The nanoseconds since 1970, since midnight, or in the duration."""
        unit = getattr(self.type, "unit", "D" if self.type == pa.date32() else "ms")
        return self.count * UNIT_NS[unit]

    def __str__(self) -> str:
        """Return ISO 8601, with as many digits as the year needs."""
        if (kind := kind_of(self.type)) == "durations":
            seconds, rest_ns = divmod(abs(self.total_ns), SECOND_NS)
            return f"{'-' if self.count < 0 else ''}PT{seconds}{_fraction(rest_ns)}S"
        days, rest_ns = divmod(self.total_ns, DAY_NS)
        seconds, rest_ns = divmod(rest_ns, SECOND_NS)
        day = str(np.datetime64(days, "D"))
        day = day.zfill(len("-0001-01-01")) if day.startswith("-") else day
        clock = f"{datetime.min + timedelta(seconds=seconds):%H:%M:%S}{_fraction(rest_ns)}"
        if kind == "dates":
            return day
        if kind == "times" and not days:
            return clock
        return f"{day}T{clock}{'Z' if kind == 'datetimes with a zone' else ''}"


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds:09}".rstrip("0").rstrip(".")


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
    return with_nulls(values, array)


def with_nulls(values: list[Any], array: pa.Array) -> list[Any]:
    """Put None wherever the array has a null."""
    for row in np.flatnonzero(arrays.to_mask(array.is_null())).tolist():
        values[row] = None
    return values


def as_dicts(structs: pa.Array) -> list[Any]:
    # Filling copies of one dict takes about half as long as `dict(zip(names, row))`.
    names = structs.type.names
    rows = list(map(dict.copy, repeat(dict.fromkeys(names), len(structs))))
    for name, column in zip(names, structs.flatten(), strict=True):
        for row, value in zip(rows, to_python(column), strict=True):
            row[name] = value
    return rows


def _temporal(array: pa.Array) -> list[Any]:
    counts = array.view(_storage(array.type))
    # `to_pylist` would drop a time's nanoseconds, and take the lowest count for a missing value.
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
