"""Finding the rows that have the same key, without sorting."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.records import Column, arrays
from mapreduce.shuffle.aggregation.base import Labels


def labelled(keys: Column) -> tuple[Column, Labels]:
    """Return the distinct keys, in the order of their first rows, and which one each row has.

    Keys that are equal but stored differently, as 0.0 and -0.0 are, are left to the reducer.
    """
    labels = _labels(keys)
    firsts = np.searchsorted(np.maximum.accumulate(labels.of_rows), np.arange(labels.groups))
    return keys[firsts], labels


def _labels(keys: Column) -> Labels:
    if not keys.type.fields:
        return _numbered(keys.array)
    labels, *others = map(_labels, keys.fields)
    for other in others:
        pairs = labels.of_rows.astype(np.int64) * other.groups + other.of_rows
        labels = _numbered(arrays.from_numbers(pairs))
    return labels


def _numbered(array: pa.Array) -> Labels:
    encoded = pc.dictionary_encode(array)
    return Labels(arrays.to_numbers(encoded.indices), len(encoded.dictionary))
