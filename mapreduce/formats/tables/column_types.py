"""Which Arrow type holds the values of two others. The answer does not depend on their order."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import pyarrow as pa
from pyarrow import types

from mapreduce.errors import RecordError

NUMBERS = frozenset({"integers", "floats", "decimals"})
TEMPORAL = frozenset({"dates", "times", "datetimes", "datetimes with a zone", "durations"})
NO_KEYS = pa.binary(0)
"""The key type of maps that are all empty, since Arrow allows no keys of the null type."""
_POSITION = b"position"
_KINDS: dict[str, Callable[[pa.DataType], bool]] = {
    "nulls": lambda each: each in (pa.null(), NO_KEYS),
    "booleans": types.is_boolean,
    "integers": types.is_integer,
    "floats": types.is_floating,
    "decimals": types.is_decimal,
    "text": lambda each: each in (pa.string(), pa.large_string(), pa.string_view()),
    "dates": types.is_date,
    "times": types.is_time,
    "datetimes": lambda each: types.is_timestamp(each) and not each.tz,
    "datetimes with a zone": types.is_timestamp,
    "durations": types.is_duration,
    "UUIDs": lambda each: isinstance(each, pa.UuidType),
    "bytes": lambda each: "binary" in str(each),
}
_USUAL_TYPES = {
    "floats": pa.float64(),
    "text": pa.string(),
    "bytes": pa.binary(),
    "dates": pa.date32(),
}


class FieldError(RecordError):
    """A field's values cannot be kept exactly."""


def field_error(path: str, cause: str) -> FieldError:
    return FieldError(f"the field {path.removeprefix('.')} {cause}" if path else f"a row {cause}")


def unwrapped(arrow_type: pa.DataType) -> pa.DataType:
    """Return the type of the values inside a dictionary or an extension."""
    if types.is_dictionary(arrow_type):
        return unwrapped(arrow_type.value_type)
    if isinstance(arrow_type, pa.BaseExtensionType) and not isinstance(arrow_type, pa.UuidType):
        return unwrapped(arrow_type.storage_type)
    return arrow_type


@lru_cache(1 << 10)
def _kind_of_plain(arrow_type: pa.DataType) -> str:
    return next((kind for kind, matches in _KINDS.items() if matches(arrow_type)), str(arrow_type))


def kind_of(arrow_type: pa.DataType) -> str:
    """Name what the values are, whatever their width and layout."""
    inner = unwrapped(arrow_type)
    if types.is_struct(inner):
        return "structs"
    if types.is_map(inner):
        return "maps"
    return "lists" if types.is_nested(inner) else _kind_of_plain(inner)


def children(arrow_type: pa.DataType) -> list[pa.Field]:
    inner = unwrapped(arrow_type)
    if types.is_map(inner):
        return [inner.key_field, inner.item_field]
    return list(map(inner.field, range(inner.num_fields)))


def walk(arrow_type: pa.DataType, path: str = "") -> Iterator[tuple[str, pa.DataType]]:
    """Yield a type and all those inside it, each with the path of its field."""
    yield path, arrow_type
    for child in children(arrow_type):
        yield from walk(child.type, f"{path}.{child.name}" if types.is_struct(arrow_type) else path)


def rebuilt(arrow_type: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Apply `change` to each type inside, from the leaves up."""
    kind = kind_of(arrow_type)
    fields = [field.with_type(rebuilt(field.type, change)) for field in children(arrow_type)]
    if kind == "structs":
        return change(pa.struct(fields))
    if kind == "maps":
        return change(pa.map_(*fields))
    return change(pa.list_(*fields) if kind == "lists" else arrow_type)


def is_alike(found: pa.DataType, other: pa.DataType) -> bool:
    """Whether they differ only in widths and layouts. Nulls in `found` are like anything."""
    if (kind := kind_of(found)) != kind_of(other):
        return kind == "nulls"
    ours, theirs = children(found), children(other)
    if kind == "structs" and [field.name for field in ours] != [field.name for field in theirs]:
        return False
    return all(is_alike(a.type, b.type) for a, b in zip(ours, theirs, strict=True))


def is_rebuildable(arrow_type: pa.DataType) -> bool:
    """Values alone do not give the order of categories, and may outgrow a narrow index."""
    dictionaries = (each for _, each in walk(arrow_type) if types.is_dictionary(each))
    return not any(each.ordered or each.bit_width < 32 for each in dictionaries)


def positioned(name: str, arrow_type: pa.DataType, position: int) -> pa.Field:
    """Return a field that remembers the latest position that it has had in any row."""
    return pa.field(name, arrow_type, metadata={_POSITION: str(position)})


def _position(field: pa.Field, default: int = 0) -> int:
    return int((field.metadata or {}).get(_POSITION, default))


def in_order(arrow_type: pa.DataType) -> pa.DataType:
    """Give each struct's fields an order that does not depend on which row came first."""

    def order(each: pa.DataType) -> pa.DataType:
        if not types.is_struct(each):
            return each
        return pa.struct(sorted(each, key=lambda field: (_position(field), field.name)))

    return without_positions(rebuilt(arrow_type, order))


def without_positions(arrow_type: pa.DataType) -> pa.DataType:
    """Leave each struct's fields in the order in which they were first met."""

    def plain(each: pa.DataType) -> pa.DataType:
        return pa.struct([f.remove_metadata() for f in each]) if types.is_struct(each) else each

    return rebuilt(arrow_type, plain)


def common_type(first: pa.DataType, second: pa.DataType, path: str = "") -> pa.DataType:
    """Return the usual type for the values of both. A cast to it may still refuse a value."""
    both = [unwrapped(each) for each in (first, second) if kind_of(each) != "nulls"] or [first]
    kinds = set(map(kind_of, both))
    if kinds in ({"integers", "floats"}, {"integers", "decimals"}):
        kinds.remove("integers")
    if len(kinds) > 1:
        raise field_error(path, f"holds both {' and '.join(sorted(kinds))}")
    (kind,) = kinds
    if kind == "structs":
        return _common_struct(both, path)
    if kind in ("lists", "maps"):
        pairs = zip(children(both[0]), children(both[-1]), strict=True)
        inner = [common_type(a.type, b.type, path) for a, b in pairs]
        return pa.list_(*inner) if kind == "lists" else pa.map_(*inner)
    if kind == "integers":
        return pa.uint64() if pa.uint64() in both else pa.int64()
    if kind == "decimals":
        return _common_decimal(both, path)
    if kind in TEMPORAL - {"dates"}:
        unit = "ns" if any(each.unit == "ns" for each in both) else "us"
        if types.is_timestamp(both[0]):
            return pa.timestamp(unit, both[0].tz if both[0].tz == both[-1].tz else "UTC")
        return pa.time64(unit) if kind == "times" else pa.duration(unit)
    return _USUAL_TYPES.get(kind, both[0])


def _common_struct(structs: list[pa.DataType], path: str) -> pa.DataType:
    found: dict[str, tuple[pa.DataType, int]] = {}
    for struct in structs:
        for index, field in enumerate(struct):
            known, position = found.get(field.name, (pa.null(), 0))
            common = common_type(known, field.type, f"{path}.{field.name}")
            found[field.name] = common, max(position, _position(field, index))
    return pa.struct([positioned(name, *rest) for name, rest in found.items()])


def _common_decimal(numbers: list[pa.DataType], path: str) -> pa.DataType:
    decimals = [each if types.is_decimal(each) else pa.decimal128(20) for each in numbers]
    scale = max(0, *(each.scale for each in decimals))
    digits = scale + max(0, *(each.precision - each.scale for each in decimals))
    if digits > 76:
        raise field_error(path, f"needs {digits} digits; a decimal has at most 76")
    return pa.decimal128(digits, scale) if digits <= 38 else pa.decimal256(digits, scale)
