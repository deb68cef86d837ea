"""JSON Lines as a job's output."""

import datetime as dt
import json
import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from decimal import Decimal
from functools import reduce
from operator import iadd
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from mapreduce.errors import RecordError
from mapreduce.formats.compression.codec import Bytes
from mapreduce.formats.tables.from_python import fields_of, is_missing, plain_value
from mapreduce.formats.tables.rows import as_rows
from mapreduce.formats.text import LineOutputFormat
from mapreduce.records import Batch
from mapreduce.records.named_rows import NamedRow
from mapreduce.records.to_python import MapItems, Ticks
from minidoop.config import Configuration

_REFUSALS = (TypeError, ValueError, RecursionError)
_ROWS_AT_A_TIME = 256  # so that one odd value sends only a few rows through `_exact`
_PLAIN = frozenset([str, int, bool, NoneType, bytes, Decimal, UUID, dt.date, dt.timedelta])
"""msgspec writes every value of these classes exactly."""
_CLOCKS = (dt.datetime, dt.time)
_SEQUENCES = (list, tuple, MapItems)


def _built_in(value: Any) -> Any:
    """Return the equal of a value whose class msgspec does not know."""
    if is_missing(type(value)):
        return None
    if isinstance(value, dt.datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, dt.timedelta):
        nanoseconds = getattr(value, "nanoseconds", 0)  # in pandas
        plain = dt.timedelta(value.days, value.seconds, value.microseconds)
        return value.isoformat() if nanoseconds else plain  # type: ignore[attr-defined]
    if isinstance(value, Ticks):
        return str(value)
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else value[()]
    return dict(value) if isinstance(value, Mapping) else plain_value(value)


def _is_odd_offset(offset: dt.timedelta | None) -> bool:
    """Whether an offset from UTC has seconds, as old ones do. msgspec would drop them."""
    return bool(offset and offset % dt.timedelta(minutes=1))


def _is_written_exactly(values: list[Any], *, has_null: bool) -> bool:
    """Whether `_exact` can be spared. A whole level at a time is several times faster than that.

    msgspec writes null for NaN, so floats need a look only if it has written a null.
    """
    classes = set(map(type, values))
    inner: list[Any] = []
    for cls in classes - _PLAIN - (set() if has_null else {float}):
        alike: list[Any] = (
            values if len(classes) == 1 else [each for each in values if type(each) is cls]
        )
        if cls is dict:
            if set(map(type, set().union(*alike))) not in (set(), {str}, {int}):
                return False
            reduce(iadd, map(dict.values, alike), inner)
        elif cls in _SEQUENCES:
            reduce(iadd, alike, inner)
        elif cls is float:
            if not math.isfinite(sum(alike)):
                return False
        elif cls not in _CLOCKS or any(map(_is_odd_offset, set(map(cls.utcoffset, alike)))):
            return False
    return not inner or _is_written_exactly(inner, has_null=has_null)


def _exact(value: Any) -> Any:
    """Return an equal of which msgspec loses nothing."""
    import msgspec

    if type(value) in _PLAIN:
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else msgspec.Raw(json.dumps(value).encode())
    if isinstance(value, Mapping | NamedRow) or is_dataclass(value):
        return _exact_object(fields_of(value))
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_exact, value))
    if type(value) in _CLOCKS and _is_odd_offset(value.utcoffset()):
        return value.isoformat()
    if isinstance(value, np.ndarray | np.generic | pa.Scalar):
        return _exact(_built_in(value))
    return _exact(msgspec.to_builtins(value, enc_hook=_built_in))


def _exact_object(fields: dict[Any, Any]) -> dict[str, Any]:
    import msgspec

    result = {}
    for key, value in fields.items():
        name = key
        if type(key) is not str:
            plain = key if type(key) is float else _exact(key)
            (name,) = msgspec.json.decode(msgspec.json.encode({plain: None}))
        if name in result:
            raise ValueError(f'two keys of a dict would both be "{name}"')
        result[name] = _exact(value)
    return result


def _encoded(items: list[Any]) -> bytes:
    import msgspec

    encoder = msgspec.json.Encoder(enc_hook=_built_in)
    data = encoder.encode_lines(items)
    if _is_written_exactly(items, has_null=b"null" in data):
        return data
    return encoder.encode_lines(list(map(_exact, items)))


def _refused_field(items: list[Any]) -> str:
    for name, value in (pair for row in items if isinstance(row, dict) for pair in row.items()):
        try:
            _encoded([{name: value}])
        except _REFUSALS:
            return f"The field {name}"
    return "A record"


def json_lines(items: list[Any], subject: str = "") -> bytes:
    """Return a line for each value. `subject` says in an error what they are."""
    if any(issubclass(cls, NamedRow) for cls in set(map(type, items))):
        items = [fields_of(item) if isinstance(item, NamedRow) else item for item in items]
    try:
        starts = range(0, len(items), _ROWS_AT_A_TIME)
        return b"".join(_encoded(items[start : start + _ROWS_AT_A_TIME]) for start in starts)
    except _REFUSALS as error:
        subject = subject or _refused_field(items)
        raise RecordError(f"{subject} cannot be written as JSON: {error}") from None


class JsonLinesOutputFormat(LineOutputFormat):
    """Writes an object for each record; where the key is None, the value as it is."""

    def extension(self, conf: Configuration) -> str:
        return ".jsonl" + super().extension(conf)

    def lines(self, batch: Batch, conf: Configuration) -> Bytes:
        if batch.keys.type.python_type is NoneType:
            items = batch.values.to_list()
        elif batch.keys.type.python_type is object:
            pairs = zip(batch.pairs(), as_rows(batch), strict=True)
            items = [value if key is None else row for (key, value), row in pairs]
        else:
            items = list(as_rows(batch))
        return json_lines(items)
