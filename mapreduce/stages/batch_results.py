"""What a batch mapper gives, as batches that hold exact copies of it."""

import reprlib
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.errors import RecordError
from mapreduce.records import Batch, Column, arrays
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.records.objects import without_numpy

_SINGLE_VALUES = (str, bytes, bytearray, tuple)


def _of_items(items: Sequence[Any]) -> Column:
    typed = Column.typed(items)
    return Column.of(list(map(without_numpy, items))) if typed is None else typed


def _numpy_items(array: np.ndarray) -> list[Any]:
    """As `tolist`, which turns the times that Python cannot hold into bare integers."""
    if array.ndim > 1:
        return list(array)
    if array.dtype.names:
        return list(zip(*(_numpy_items(array[name]) for name in array.dtype.names), strict=True))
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
    # Arrow shares memory with NumPy arrays and bytearrays, which the mapper may fill again.
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    if len(chunks) == 1:
        array = arrays.copied(chunks[0])
    return Column.from_arrow(array)


def _as_column(side: Any) -> Column | None:
    """Return None for a single value."""
    if isinstance(side, (pa.Array, pa.ChunkedArray)):
        return _of_arrow(side)
    if isinstance(side, np.ndarray):
        return _of_numpy(side) if side.ndim else None
    if isinstance(side, Sequence):
        return None if isinstance(side, _SINGLE_VALUES) else _of_items(side)
    if np.ndim(side) != 1:
        return None
    # From a pandas column of NumPy's types, Arrow would infer a type and make NaN a null.
    if isinstance(getattr(side, "dtype", None), np.dtype):
        return _of_numpy(np.asarray(side))
    return _of_arrow(pa.array(side))


def _single(value: Any) -> Column:
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    elif isinstance(value, np.ndarray):
        return _of_numpy(value.reshape(1))
    return _of_items([value])


def _named_column(side: Any, name: str) -> tuple[Column, bool]:
    """Also say whether the column is one value for all rows."""
    try:
        column = _as_column(side)
        return (_single(side), True) if column is None else (column, False)
    except (ValueError, OverflowError) as error:
        raise RecordError(f"A batch mapper's {name} cannot be kept exactly: {error}") from None


def _with_keys(given_keys: Any, pieces: list[Column]) -> Iterator[Batch]:
    keys, is_single = _named_column(given_keys, "keys")
    edges = list(accumulate(map(len, pieces), initial=0))
    if not is_single and len(keys) != edges[-1]:
        raise RecordError(f"A batch mapper gave {len(keys)} keys but {edges[-1]} values")
    for rows, (start, stop) in zip(pieces, pairwise(edges), strict=True):
        yield Batch(keys[np.zeros(len(rows), np.int32) if is_single else slice(start, stop)], rows)


def as_batches(result: Any, given: Column | None = None) -> Iterator[Batch]:
    """`given` is the values that the mapper was called with."""
    if not isinstance(result, tuple) or len(result) != 2:
        raise RecordError(f"A batch mapper gives (keys, values); got {reprlib.repr(result)}")
    if given is not None and (rows := given.passed_on(result[1])) is not None:
        yield from _with_keys(result[0], rows)
        return
    sides = [_named_column(result[0], "keys"), _named_column(result[1], "values")]
    sizes = [len(column) for column, is_single in sides if not is_single] or [1]
    if sizes[0] != sizes[-1]:
        raise RecordError(f"A batch mapper gave {sizes[0]} keys but {sizes[1]} values")
    repeated_bytes = sum(column.array.nbytes for column, is_single in sides if is_single)
    step = max(1, 2 * BATCH_BYTES // max(1, repeated_bytes))
    for first in range(0, sizes[0], step):
        count = min(step, sizes[0] - first)
        keys, values = (
            column[np.zeros(count, np.int32) if is_single else slice(first, first + count)]
            for column, is_single in sides
        )
        yield from Batch(keys, values).bounded()
