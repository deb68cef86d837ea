"""Between Arrow arrays and Python objects, with an error wherever Arrow would change a value."""

import reprlib
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.errors import RecordError
from mapreduce.records.objects import without_numpy


def python_values(array: pa.Array) -> list[Any]:
    values: list[Any] = array.to_pylist()
    if "time64[ns]" in str(array.type) and not pa.array(values, array.type).equals(array):
        raise RecordError("Python's time has no nanoseconds; cast it to an integer")
    return values


def inferred_array(values: list[Any]) -> pa.Array:
    remedy = "Use a plain mapper for such input"
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError) as error:
        raise RecordError(f"The records do not fit one Arrow array: {error}. {remedy}") from None
    for given, kept in zip(values, array.to_pylist(), strict=True):
        if not _is_kept(given, kept):
            change = f"{reprlib.repr(given)} would become {reprlib.repr(kept)}"
            raise RecordError(f"In an Arrow array of {array.type}, {change}. {remedy}")
    return array


def _is_kept(given: Any, kept: Any) -> bool:
    if isinstance(given, dict):
        return isinstance(kept, dict) and all(_is_kept(v, kept.get(k)) for k, v in given.items())
    if isinstance(kept, list):
        return isinstance(given, (list, tuple, set, np.ndarray)) and all(map(_is_kept, given, kept))
    given = bytes(given) if isinstance(given, bytearray) else without_numpy(given)
    return isinstance(given, type(kept)) and (given == kept or given != given)
