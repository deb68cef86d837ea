"""Rows with named fields, as keys and values."""

from collections.abc import Iterator
from typing import Any

from mapreduce.errors import RecordError
from mapreduce.formats.tables.from_python import fields_of
from mapreduce.records import Batch


def _fields(side: str, item: Any) -> dict[str, Any]:
    if item is None:
        return {}
    if isinstance(item, dict):
        return item
    if hasattr(item, "__dataclass_fields__") or hasattr(item, "_fields"):
        return fields_of(item)
    if not isinstance(item, tuple):
        return {side: item}
    return dict(zip(numbered(side, len(item)), item, strict=True))


def numbered(side: str, count: int) -> list[str]:
    return [f"{side}_{index}" for index in range(count)]


def as_rows(batch: Batch) -> Iterator[dict[str, Any]]:
    """Make a row of each record.

    A dict, dataclass or named tuple gives its own fields, a tuple `key_0`, `key_1` and so on, None
    gives none, and anything else gives `key` or `value`.
    """
    for key, value in batch.pairs():
        if key is None and type(value) is dict:
            yield value
            continue
        first, second = _fields("key", key), _fields("value", value)
        if len(row := first | second) < len(first) + len(second):
            shared = ", ".join(map(str, first.keys() & second.keys()))
            raise RecordError(f"A record's key and value both have a field called {shared}")
        yield row
