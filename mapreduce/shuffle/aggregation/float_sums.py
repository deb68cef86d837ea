"""Sums of floats that are rounded only once, at the end, and so do not depend on their order.

Until then a sum is kept as its terms: a few floats, in one string of bytes, that add up to it.
A sum with no terms stands for None.
"""

import math
import struct
from array import array
from fractions import Fraction
from typing import Any

import numpy as np

from mapreduce.records import Column, arrays, writables
from mapreduce.records.arrays import Numbers
from mapreduce.shuffle.aggregation.base import Labels

MAX_EXACT_INT = 1 << 53
_FLOAT_BYTES = 8
_SAFE_SIZE = 2.0**960  # no number of such floats that fits in memory adds up to an overflow


def as_terms(floats: Numbers, edges: Numbers | None = None) -> Column:
    """Return the sums of `floats[edges[i]:edges[i + 1]]`; by default, each float by itself."""
    edges = np.arange(len(floats) + 1) if edges is None else edges
    data = arrays.from_offsets(edges * _FLOAT_BYTES, floats.view(np.uint8))
    return Column(writables.BytesWritable, data)


def can_hold(sums: list[Any]) -> bool:
    """Whether each of these sums is exact as terms."""
    largest = max([abs(each) for each in sums if isinstance(each, int)], default=0)
    return largest <= MAX_EXACT_INT and Fraction not in set(map(type, sums))


def of_objects(sums: list[Any]) -> Column:
    """Turn each int, float or None into terms. Terms stay as they are."""
    pack = struct.Struct("d").pack
    return Column.of([b"" if s is None else s if type(s) is bytes else pack(s) for s in sums])


def _terms(sums: Column) -> tuple[Numbers, Numbers]:
    offsets, data = arrays.offsets_and_data(sums.array)
    return data.view(np.float64), offsets // _FLOAT_BYTES


def merged(sums: Column, labels: Labels) -> Column | None:
    """Add up each group, or return None if that might overflow."""
    terms, edges = _terms(sums)
    groups = np.repeat(labels.of_rows, np.diff(edges))
    counts = np.bincount(groups, minlength=labels.groups)
    owners, new_terms = list[Numbers](), list[Numbers]()
    zero_so_far = counts > 0

    def add_up(some_groups: Numbers, some_terms: Numbers) -> None:
        totals = np.bincount(some_groups, some_terms)
        owners.append(np.flatnonzero(totals))
        new_terms.append(totals[owners[-1]])
        zero_so_far[owners[-1]] = False

    if not (finite := np.isfinite(terms)).all():
        add_up(groups[~finite], terms[~finite])
        terms = np.where(finite, terms, 0)
    spare_bits = int(counts.max()).bit_length() + 1
    while largest := max(terms.max(initial=0), -terms.min(initial=0)):
        if largest > _SAFE_SIZE:
            return None
        # Adding and subtracting a large power of two keeps so few of a term's leading bits
        # that a group's add up exactly. The other bits wait for the next round.
        shift = math.ldexp(1, math.frexp(largest)[1] + spare_bits)
        leading = terms + shift
        leading -= shift
        add_up(groups, leading)
        terms = terms - leading
    owners.append(np.flatnonzero(zero_so_far))
    new_terms.append(np.zeros(len(owners[-1])))
    groups = np.concatenate(owners)
    edges = np.append(0, np.bincount(groups, minlength=labels.groups).cumsum())
    return as_terms(np.concatenate(new_terms)[np.argsort(groups, kind="stable")], edges)


def rounded(sums: Column) -> Column:
    terms, edges = _terms(sums)
    counts = np.diff(edges)
    floats = np.bincount(np.repeat(np.arange(len(sums)), counts), terms, len(sums))
    # One addition rounds once, but more do not.
    rows = np.flatnonzero((counts > 2) & np.isfinite(floats))
    spans = map(slice, edges[rows].tolist(), edges[rows + 1].tolist())
    floats[rows] = list(map(math.fsum, map(terms.data.__getitem__, spans)))
    if counts.all():
        return Column.of_numbers(floats, writables.DoubleWritable)
    return Column.of(
        [total if n else None for total, n in zip(floats.tolist(), counts, strict=True)]
    )


def merged_group(sums: list[int | bytes | float | Fraction]) -> bytes | Fraction:
    """Add up one group of Python values. If floats cannot hold them safely, a Fraction does."""
    terms: list[Any] = [each for each in sums if not isinstance(each, bytes)]
    if len(terms) < len(sums):
        terms += array("d", b"".join(each for each in sums if isinstance(each, bytes)))
    if not all(-_SAFE_SIZE < term < _SAFE_SIZE and float(term) == term for term in terms):
        if special := [term for term in terms if not -math.inf < term < math.inf]:
            return array("d", [sum(special)]).tobytes()
        return sum(map(Fraction, terms), Fraction())
    new_terms = array("d")
    while remainder := math.fsum(terms):
        new_terms.append(remainder)
        terms.append(-remainder)
    return (new_terms or array("d", [0])).tobytes()


def rounded_objects(sums: list[Any]) -> list[Any]:
    """Round those that are sums of floats."""
    return [
        math.fsum(array("d", each)) if type(each) is bytes
        else _rounded_fraction(each) if type(each) is Fraction
        else each
        for each in sums
    ]  # fmt: skip


def _rounded_fraction(total: Fraction) -> float:
    try:
        return float(total)
    except OverflowError:
        return math.inf if total > 0 else -math.inf
