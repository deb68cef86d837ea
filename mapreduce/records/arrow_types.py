"""What an Arrow type holds, whatever its width and layout."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import pyarrow as pa
from pyarrow import types

from mapreduce.records.arrays import TEXT_TYPES

NUMBERS = frozenset({"integers", "floats", "decimals"})
TEMPORAL = frozenset({"dates", "times", "datetimes", "datetimes with a zone", "durations"})
NO_KEYS = pa.binary(0)
"""The key type of maps that are all empty, since Arrow allows no keys of the null type."""
_KINDS: dict[str, Callable[[pa.DataType], bool]] = {
    "nulls": lambda each: each in (pa.null(), NO_KEYS),
    "booleans": types.is_boolean,
    "integers": types.is_integer,
    "floats": types.is_floating,
    "decimals": types.is_decimal,
    "text": lambda each: each in TEXT_TYPES,
    "dates": types.is_date,
    "times": types.is_time,
    "datetimes": lambda each: types.is_timestamp(each) and not each.tz,
    "datetimes with a zone": types.is_timestamp,
    "durations": types.is_duration,
    "UUIDs": lambda each: isinstance(each, pa.UuidType),
    "bytes": lambda each: "binary" in str(each),
}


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


def is_rebuildable(arrow_type: pa.DataType) -> bool:
    """Whether an array of this type can be made again from its values alone.

    An ordered dictionary cannot, and one with a narrow index may have no room for them.
    """
    dictionaries = (each for _, each in walk(arrow_type) if types.is_dictionary(each))
    return not any(each.ordered or each.bit_width < 32 for each in dictionaries)
