"""Between Arrow arrays and Python objects, with an error wherever Arrow would change a value."""

import reprlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.errors import RecordError
from mapreduce.records import arrays
from mapreduce.records.named_rows import EMPTY_ROW, chosen_names, zipped
from mapreduce.records.objects import without_numpy
from mapreduce.records.to_python import to_python, with_nulls


def python_values(array: pa.Array, *, is_field: bool = False) -> list[Any]:
    """As `to_python`, but a struct is a tuple, and text need not be UTF-8."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    values: list[Any]
    if pa.types.is_struct(array.type):
        names = tuple(array.type.names) if is_field else chosen_names(array.type.names)
        fields = [python_values(field, is_field=True) for field in array.flatten()]
        values = zipped(fields, names) if fields else [EMPTY_ROW] * len(array)
    elif array.type in arrays.TEXT_TYPES:
        values = arrays.to_text(pc.fill_null(array.cast(arrays.BINARY), arrays.scalar(b"")))
    else:
        return to_python(array)
    return with_nulls(values, array)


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
