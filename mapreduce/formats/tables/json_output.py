"""JSON Lines as a job's output."""

import datetime as dt
import json
import math
import re
from collections.abc import Mapping
from types import NoneType
from typing import Any

import numpy as np

from mapreduce.errors import RecordError
from mapreduce.formats.compression.codec import Bytes
from mapreduce.formats.tables.from_python import fields_of, is_missing, plain_value
from mapreduce.formats.tables.rows import NamedRow, as_rows
from mapreduce.formats.tables.to_python import Ticks
from mapreduce.formats.text import LineOutputFormat
from mapreduce.records import Batch
from minidoop.config import Configuration

_REFUSALS = (TypeError, ValueError, RecursionError)
_ROWS_AT_A_TIME = 256  # so that one NaN sends few rows the slow way
_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")
"""How NaN or an infinity begins in MessagePack."""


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


def _may_hold_nan(items: list[Any]) -> bool:
    """Many times faster than looking at each value."""
    import msgspec

    try:
        return bool(_NOT_FINITE.search(msgspec.msgpack.encode(items, enc_hook=_built_in)))
    except OverflowError:  # an integer beyond 64 bits
        return True


def _keeping_nan(value: Any) -> Any:
    """Spell NaN and the infinities as Python does; msgspec would write null."""
    import msgspec

    if isinstance(value, dict):
        return {name: _keeping_nan(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_keeping_nan, value))
    if isinstance(value, float) and not math.isfinite(value):
        return msgspec.Raw(json.dumps(value).encode())
    return value


def _encoded(items: list[Any]) -> bytes:
    import msgspec

    encoder = msgspec.json.Encoder(enc_hook=_built_in)
    data = encoder.encode_lines(items)
    if b"null" in data and _may_hold_nan(items):
        return encoder.encode_lines(_keeping_nan(msgspec.to_builtins(items, enc_hook=_built_in)))
    return data


def _refused_field(items: list[Any]) -> str:
    for name, value in (pair for row in items if isinstance(row, dict) for pair in row.items()):
        try:
            _encoded([{name: value}])
        except _REFUSALS:
            return f"The field {name}"
    return "A record"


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
        if any(issubclass(cls, NamedRow) for cls in set(map(type, items))):
            items = [fields_of(item) if isinstance(item, NamedRow) else item for item in items]
        try:
            starts = range(0, len(items), _ROWS_AT_A_TIME)
            return b"".join(_encoded(items[start : start + _ROWS_AT_A_TIME]) for start in starts)
        except _REFUSALS as error:
            raise RecordError(
                f"{_refused_field(items)} cannot be written as JSON: {error}"
            ) from None
