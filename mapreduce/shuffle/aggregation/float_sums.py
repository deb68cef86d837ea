"""Sums of floats that are rounded only once, at the end, and so do not depend on their order.

Until then a sum is kept as its terms: a few floats, in one string of bytes, that add up to it.
"""

import math
from fractions import Fraction

import numpy as np

from mapreduce.records import Column, arrays, writables
from mapreduce.records.arrays import Numbers
from mapreduce.shuffle.aggregation.base import Labels

_FLOAT_BYTES = 8
_SAFE_SIZE = 2.0**960  # no number of such floats that fits in memory adds up to an overflow
_FRACTION_BITS = 1074  # every float is a whole multiple of 2**-1074


def as_terms(floats: Numbers, edges: Numbers | None = None) -> Column:
    """Return the sums of `floats[edges[i]:edges[i + 1]]`; by default, each float by itself."""
    edges = np.arange(len(floats) + 1) if edges is None else edges
    data = arrays.from_offsets(edges * _FLOAT_BYTES, floats.view(np.uint8))
    return Column(writables.BytesWritable, data)


def _terms(sums: Column) -> tuple[Numbers, Numbers]:
    offsets, data = arrays.offsets_and_data(sums.array)
    return data.view(np.float64), offsets // _FLOAT_BYTES


def merged(sums: Column, labels: Labels) -> Column | None:
    """Add up each group, or return None if that might overflow."""
    terms, edges = _terms(sums)
    groups = np.repeat(labels.of_rows, np.diff(edges))
    rounds = []
    if not (finite := np.isfinite(terms)).all():
        rounds.append(np.bincount(groups[~finite], terms[~finite], labels.groups))
        terms = np.where(finite, terms, 0)
    spare_bits = int(np.bincount(groups).max(initial=0)).bit_length() + 1
    while largest := max(terms.max(initial=0), -terms.min(initial=0)):
        if largest > _SAFE_SIZE:
            return None
        # Adding and subtracting a large power of two keeps so few of a term's leading bits
        # that a group's add up exactly. The other bits wait for the next round.
        shift = math.ldexp(1, math.frexp(largest)[1] + spare_bits)
        leading = terms + shift
        leading -= shift
        rounds.append(np.bincount(groups, leading, labels.groups))
        terms = terms - leading
    table = np.column_stack(rounds or [np.zeros(labels.groups)])
    kept = table != 0
    return as_terms(table[kept], np.append(0, kept.sum(axis=1).cumsum()))


def rounded(sums: Column) -> Numbers:
    terms, edges = _terms(sums)
    counts = np.diff(edges)
    floats = np.bincount(np.repeat(np.arange(len(sums)), counts), terms, len(sums))
    # One addition rounds once, but more do not.
    rows = np.flatnonzero((counts > 2) & np.isfinite(floats))
    spans = map(slice, edges[rows].tolist(), edges[rows + 1].tolist())
    floats[rows] = list(map(math.fsum, map(terms.data.__getitem__, spans)))
    return floats


def slowly_merged(sums: list[int | bytes | float | Fraction]) -> float | Fraction:
    """Add up one group of any size of numbers. A float is returned only if it is not finite."""
    terms = [
        term
        for each in sums
        for term in (memoryview(each).cast("d") if isinstance(each, bytes) else [each])
    ]
    if special := [term for term in terms if isinstance(term, float) and not math.isfinite(term)]:
        return sum(special)
    ratios = (term.as_integer_ratio() for term in terms)
    total = sum(top << (_FRACTION_BITS + 1 - bottom.bit_length()) for top, bottom in ratios)
    return Fraction(total, 1 << _FRACTION_BITS)


def slowly_rounded(total: bytes | Fraction) -> float:
    exact = slowly_merged([total]) if isinstance(total, bytes) else total
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
