"""What a batch mapper gives, as batches that hold exact copies of it."""

import reprlib
from collections.abc import Iterator, MappingView, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.errors import MisuseError
from mapreduce.records import Batch, Column, arrays
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.records.named_rows import chosen_names, zipped
from mapreduce.records.objects import without_numpy
from mapreduce.records.row_columns import ArrowTuples, struct_column
from mapreduce.records.row_sizes import cut_into_batches
from mapreduce.records.to_python import to_python

_SINGLE_VALUES = (str, bytes, bytearray, tuple, pa.Scalar)
_ARROW_ARRAYS = (pa.Array, pa.ChunkedArray)


def _of_items(items: Sequence[Any]) -> Column:
    typed = Column.typed(items)
    return Column.of(list(map(without_numpy, items))) if typed is None else typed


def _numpy_items(array: np.ndarray) -> list[Any]:
    """As `tolist`, which turns the times that Python cannot hold into bare integers."""
    if array.ndim > 1:
        return list(array)
    if names := array.dtype.names:
        is_numbered = names == tuple(f"f{index}" for index in range(len(names)))
        return zipped([_numpy_items(array[name]) for name in names], () if is_numbered else names)
    items: list[Any] = array.tolist()
    if array.dtype.kind in "mM":
        return [array[row] if type(item) is int else item for row, item in enumerate(items)]
    return items


def _of_numpy(array: np.ndarray) -> Column:
    dtype = array.dtype
    if array.ndim == 1 and dtype.kind in "iufb" and dtype.isnative and dtype.itemsize <= 8:
        return _of_arrow(pa.array(array))
    return _of_items(_numpy_items(array))


def _of_arrow(array: pa.Array | pa.ChunkedArray) -> Column:
    return Column.from_arrow(_copied(array))


def _copied(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    # Arrow shares memory with NumPy arrays and bytearrays, which the mapper may fill again.
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return arrays.copied(array)


def _of_frame(frame: Any) -> Column:
    names = list(map(str, frame.columns))
    if not names or len(set(names)) < len(names):
        raise ValueError("a data frame needs columns, each with a name of its own")
    return Column.of_fields([_of_array(frame[name]) for name in frame.columns], chosen_names(names))


def _as_column(side: Any) -> Column | None:
    """Return None for a single value."""
    if isinstance(side, _ARROW_ARRAYS):
        return _of_arrow(side)
    if isinstance(side, np.ndarray):
        return _of_numpy(side) if side.ndim else None
    if isinstance(side, _SINGLE_VALUES):
        return None
    if isinstance(side, (Sequence, Iterator, MappingView)):
        return _of_items(list(side))  # type: ignore[arg-type]
    return _of_array(side) if _is_array(side) else None


def _of_array(side: Any) -> Column:
    """Hold an array or a data frame of another library, such as pandas."""
    if hasattr(type(side), "columns"):
        return _of_frame(side)
    # From a pandas column of NumPy's types, Arrow would infer a type and make NaN a null.
    if isinstance(getattr(side, "dtype", None), np.dtype) or getattr(side, "ndim", 1) > 1:
        return _of_numpy(np.asarray(side))
    return _of_arrow(pa.array(side))


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and getattr(value, "ndim", 1) > 0


def _single(value: Any) -> Column:
    if isinstance(value, pa.Scalar):
        return Column.of(to_python(pa.repeat(value, 1)))
    return _of_numpy(value.reshape(1)) if isinstance(value, np.ndarray) else _of_items([value])


def _parts(value: Any) -> list[Any]:
    """Return what a tuple, dict or dataclass holds, at any depth."""
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value))
    elif isinstance(value, dict):
        value = tuple(value.values())
    if not isinstance(value, tuple):
        return []
    return [part for item in value for part in (item, *_parts(item))]


def _refuse_ambiguous(value: Any, name: str, *, is_repeated: bool) -> None:
    """An array inside a single value may be meant as a column, or as that one value."""
    for part in _parts(value):
        if _is_array(part) or (is_repeated and isinstance(part, list)):
            raise MisuseError(
                f"A batch mapper's {name} are a {type(value).__name__} that holds an array or a "
                "list. To give each row its own element, use pyarrow.table({name: column, ...}). "
                "To give it whole, use a list that has it once for each record"
            )


def _pieces(side: Any, name: str) -> tuple[list[Column], bool]:
    """Return a side in one or more columns, and whether it is one value for all rows."""
    if isinstance(side, (pa.RecordBatch, pa.Table)):
        side = side.to_struct_array()
    try:
        is_struct = isinstance(side, _ARROW_ARRAYS) and pa.types.is_struct(side.type)
        if name == "values" and is_struct and not side.null_count:
            chunks = map(_copied, getattr(side, "chunks", [side]))
            return [
                struct_column(rows) for each in chunks for rows in cut_into_batches(each)[0]
            ], False
        column = _as_column(side)
        return ([_single(side)], True) if column is None else ([column], False)
    except (ValueError, OverflowError) as error:
        raise MisuseError(f"A batch mapper's {name} cannot be kept exactly: {error}") from None


def _rows(column: Column, is_single: bool, start: int, count: int) -> Column:
    return column[np.zeros(count, np.int32) if is_single else slice(start, start + count)]


def as_batches(result: Any) -> Iterator[Batch]:
    if not isinstance(result, tuple) or len(result) != 2:
        raise MisuseError(f"A batch mapper gives (keys, values); got {reprlib.repr(result)}")
    (keys,), one_key = _pieces(result[0], "keys")
    pieces, one_value = _pieces(result[1], "values")
    _refuse_ambiguous(result[0], "keys", is_repeated=not one_value)
    _refuse_ambiguous(result[1], "values", is_repeated=not one_key)
    if not (one_key or one_value) and len(keys) != (total := sum(map(len, pieces))):
        raise MisuseError(f"A batch mapper gave {len(keys)} keys but {total} values")
    start = 0
    for values in pieces:
        size = len(keys) if one_value else len(values)
        sides = (keys, one_key), (values, one_value)
        repeated_bytes = sum(column.array.nbytes for column, is_single in sides if is_single)
        step = max(1, 2 * BATCH_BYTES // max(1, repeated_bytes))
        for first in range(0, size, step):
            count = min(step, size - first)
            some_keys = _rows(keys, one_key, start + first, count)
            if isinstance(values, ArrowTuples):  # already bounded; to weigh it would pickle it
                yield Batch(some_keys, ArrowTuples(values.rows[first : first + count]))
            else:
                yield from Batch(some_keys, _rows(values, one_value, first, count)).bounded()
        start += size
