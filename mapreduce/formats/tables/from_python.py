"""Python values as Arrow arrays, exactly. `pa.array` alone makes a mixture fit its first value."""

import dataclasses
import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from functools import partial, reduce
from itertools import chain, repeat
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from mapreduce.formats.tables.casting import cast
from mapreduce.formats.tables.column_types import common_type, field_error, positioned
from mapreduce.records import arrays, nested
from mapreduce.records.arrow_types import NO_KEYS, kind_of, unwrapped
from mapreduce.records.to_python import MapItems, Ticks, to_python

MAX_FIELDS = 10_000
_SCALARS = {
    bool: pa.bool_(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    bytearray: pa.binary(),
    memoryview: pa.binary(),
    dt.date: pa.date32(),
}
_UNDECLARED = pa.null()
Values = Sequence[Any]


def from_python(values: Values, declared: pa.DataType = _UNDECLARED, path: str = "") -> pa.Array:
    """Return an array of the type that the values call for.

    `declared` only says how to take what is ambiguous, such as a dict for a map; cast to it after.
    """
    classes = set(map(type, values)) - {NoneType}
    convert = partial(_of_class, declared=unwrapped(declared), path=path)
    try:
        if not classes:
            return pa.nulls(len(values))
        if len(classes) == 1:
            return convert(values, *classes)
        return _by_group(values, type, convert, path)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError, RecursionError) as error:
        raise field_error(path, f"has a value that cannot be stored: {error}") from None


def _by_group(
    values: Values,
    group_of: Callable[[Any], Hashable],
    convert: Callable[[Values, Any], pa.Array],
    path: str,
) -> pa.Array:
    """Convert each group apart, so that a mixture gets the type that separate batches would."""
    groups = defaultdict(list)
    for row, value in enumerate(values):
        groups[None if value is None else (group_of(value),)].append(row)
    parts = [
        convert([values[row] for row in rows], *group) if group else pa.nulls(len(rows))
        for group, rows in groups.items()
    ]
    if len(parts) == 1:
        return parts[0]
    common = reduce(partial(common_type, path=path), (part.type for part in parts))
    joined = pa.concat_arrays([cast(part, common, path) for part in parts])
    return arrays.take(joined, np.argsort(np.concatenate(list(groups.values()))))


def _mask(values: Values) -> pa.Array | None:
    absent = [value is None for value in values]
    return pa.array(absent) if any(absent) else None


def _of_class(values: Values, cls: type, declared: pa.DataType, path: str) -> pa.Array:
    def again(change: Callable[[Any], Any]) -> pa.Array:
        return from_python([None if v is None else change(v) for v in values], declared, path)

    wanted = kind_of(declared)
    if cls in _SCALARS:
        return pa.array(values, _SCALARS[cls])
    if cls is int:
        return again(Decimal) if wanted == "decimals" else _integers(values, path)
    if cls is MapItems or (wanted == "maps" and issubclass(cls, Mapping | list)):
        return _maps(values, declared, path)
    if cls is dict:
        return _structs(values, declared, path)
    if issubclass(cls, tuple) and wanted == "structs" and not hasattr(cls, "_fields"):
        return again(lambda value: _named(value, declared, path))
    if hasattr(cls, "_fields") or hasattr(cls, "__dataclass_fields__") or issubclass(cls, Mapping):
        return again(list if wanted == "lists" else fields_of)
    if issubclass(cls, list | tuple | set | frozenset | np.ndarray):
        return _lists(values, declared, path)
    if cls is Ticks:
        return _by_group(values, lambda ticks: ticks.type, _ticks, path)
    if is_missing(cls):
        return pa.nulls(len(values))
    if issubclass(cls, dt.datetime | dt.time | dt.timedelta):
        return _by_group(values, _zone_and_unit, partial(_temporal, cls=cls, path=path), path)
    if issubclass(cls, Decimal):
        return _decimals(values, path)
    if issubclass(cls, UUID):
        return pa.uuid().wrap_array(pa.array([v and v.bytes for v in values], pa.binary(16)))
    return again(plain_value)


def is_missing(cls: type) -> bool:
    """Whether this is the class of one of pandas's marks for a missing value."""
    return cls.__name__ in ("NaTType", "NAType")


def plain_value(value: Any) -> Any:
    """Return the built-in equal of a NumPy or Arrow scalar, or of a subclass's instance."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # whose `item` may be a bare number
        return to_python(pa.array(np.array([value])))[0]
    if isinstance(value, np.generic) and not isinstance(item := value.item(), np.generic):
        return item
    if isinstance(value, pa.Scalar):
        return to_python(pa.repeat(value, 1))[0]
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, dt.date):
        return dt.date.fromordinal(value.toordinal())
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, bytes):
        return bytes(value)
    raise TypeError(f"a {type(value).__name__} is not supported")


def fields_of(item: Any) -> dict[str, Any]:
    """Return the fields of a mapping, a dataclass or a named tuple."""
    if hasattr(item, "__dataclass_fields__"):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    return dict(zip(item._fields, item, strict=True) if hasattr(item, "_fields") else item)


def _named(value: tuple[Any, ...], struct: pa.DataType, path: str) -> dict[str, Any]:
    if len(value) != struct.num_fields:
        raise field_error(path, f"has {len(value)} parts, but its type is {struct}")
    return dict(zip(struct.names, value, strict=True))


def _integers(values: Values, path: str) -> pa.Array:
    for arrow_type in (pa.int64(), pa.uint64()):
        try:
            return pa.array(values, arrow_type)
        except (OverflowError, pa.ArrowInvalid):
            continue
    if all(-(2**63) <= value < 2**64 for value in values if value is not None):
        # Found in separate batches, these would meet in a uint64 column and fail there.
        raise field_error(path, "needs both int64 and uint64; declare it a decimal")
    return _decimals([None if value is None else Decimal(value) for value in values], path)


def _decimals(values: Values, path: str) -> pa.Array:
    if odd := [value for value in values if value is not None and not value.is_finite()]:
        raise field_error(path, f"holds {odd[0]!r}, which a decimal column cannot")
    array = pa.array(values)
    return cast(array, common_type(array.type, array.type, path), path)


def _zone_and_unit(value: Any) -> tuple[Any, str]:
    nanoseconds = getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)  # in pandas
    return getattr(value, "tzinfo", None), "ns" if nanoseconds else "us"


def _temporal(values: Values, group: tuple[Any, str], cls: type, path: str) -> pa.Array:
    zone, unit = group
    if issubclass(cls, dt.timedelta):
        return pa.array(values, pa.duration(unit))
    if issubclass(cls, dt.datetime):
        return pa.array(values, pa.timestamp(unit, zone))
    if zone is not None:
        raise field_error(path, f"holds {values[0]}, but a column of times has no zone")
    return pa.array(values, pa.time64(unit))


def _ticks(values: Values, arrow_type: pa.DataType) -> pa.Array:
    return pa.concat_arrays([ticks.to_arrow() for ticks in values])


def _structs(values: Values, declared: pa.DataType, path: str) -> pa.Array:
    mask = _mask(values)
    rows = values if mask is None else [value or {} for value in values]
    positions: dict[str, int] = {}
    for names in dict.fromkeys(map(tuple, rows)):
        for position, name in enumerate(names):
            if not isinstance(name, str):
                raise field_error(path, f"has the key {name!r}, but a field's name is text")
            positions[name] = max(position, positions.get(name, 0))
    if len(positions) > MAX_FIELDS:
        raise field_error(path, f"has over {MAX_FIELDS} different keys; declare it a map")
    known = {field.name: field.type for field in declared} if pa.types.is_struct(declared) else {}
    columns = [
        from_python(
            list(map(dict.get, rows, repeat(name))), known.get(name, _UNDECLARED), f"{path}.{name}"
        )
        for name in positions
    ]
    fields = map(positioned, positions, (column.type for column in columns), positions.values())
    return nested.struct_array(list(fields), columns, len(values), mask)


def _flattened(values: Values) -> tuple[arrays.Numbers, list[Any]]:
    present = [() if value is None else value for value in values]
    return nested.offsets_of(list(map(len, present))), list(chain.from_iterable(present))


def _lists(values: Values, declared: pa.DataType, path: str) -> pa.Array:
    offsets, items = _flattened(values)
    inner = from_python(items, getattr(declared, "value_type", _UNDECLARED), path)
    return nested.list_array(pa.list_(inner.type), offsets, inner, _mask(values))


def _maps(values: Values, declared: pa.DataType, path: str) -> pa.Array:
    offsets, pairs = _flattened([v.items() if isinstance(v, Mapping) else v for v in values])
    if not all(isinstance(p, tuple | list) and len(p) == 2 and p[0] is not None for p in pairs):
        raise field_error(path, "is a map, so it needs (key, value) pairs whose keys are not None")
    keys, items = (
        from_python([pair[side] for pair in pairs], getattr(declared, name, _UNDECLARED), path)
        for side, name in enumerate(("key_type", "item_type"))
    )
    keys = keys if pairs else pa.nulls(0, NO_KEYS)
    map_type = pa.map_(keys.type, items.type)
    entries = nested.struct_array(list(map_type.field(0).type), [keys, items], len(pairs))
    return nested.list_array(map_type, offsets, entries, _mask(values))
