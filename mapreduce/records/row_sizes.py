"""Measuring the rows of an Arrow array, to cut it into batches."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.records import arrays
from mapreduce.records.arrays import Numbers
from mapreduce.records.arrow_types import children, kind_of, walk
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.records.nested import counts, decoded, elements, offsets_of


def row_sizes(array: pa.Array) -> Numbers:
    """Estimate the bytes of each value, once dictionaries are decoded."""
    if pa.types.is_dictionary(array.type):
        sizes: Numbers = np.append(row_sizes(array.dictionary), 0)[counts(array.indices)]
        return sizes
    array = decoded(array)
    kind = kind_of(array.type)
    if kind == "structs":
        return sum(map(row_sizes, array.flatten()), np.zeros(len(array), np.int64))
    if children(array.type):
        offsets, values = elements(array)
        return np.diff(offsets_of(row_sizes(values))[offsets]) + 4
    if kind in ("text", "bytes"):
        return counts(pc.binary_length(array.cast(arrays.BINARY))) + 4
    return np.full(len(array), 8)


def cut_into_batches(rows: pa.Array) -> tuple[list[pa.Array], int]:
    """Return slices of about a batch each, and the size of all the rows once decoded."""
    has_dictionary = any(pa.types.is_dictionary(each) for _, each in walk(rows.type))
    if not has_dictionary and (nbytes := rows.get_total_buffer_size()) <= 2 * BATCH_BYTES:
        return [rows], nbytes
    offsets = offsets_of(row_sizes(rows))
    starts = np.flatnonzero(np.diff(offsets[:-1] // BATCH_BYTES, prepend=-1)).tolist()
    return [rows[start:stop] for start, stop in pairwise([*starts, len(rows)])], int(offsets[-1])
