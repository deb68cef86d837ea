"""The aggregators that add."""

import decimal
import operator
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache, reduce
from types import NoneType
from typing import Any

import numpy as np

from mapreduce.errors import RecordError
from mapreduce.records import Column, writables
from mapreduce.records.arrays import Numbers
from mapreduce.shuffle.aggregation import float_sums
from mapreduce.shuffle.aggregation.base import Aggregator, Labels, States

_ADDABLE = (int, float, Decimal, timedelta, NoneType)
_MAX_DIGITS = 10_000
_UNROUNDED = decimal.Context(
    _MAX_DIGITS, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[decimal.Inexact]
)


class Sum(Aggregator):
    """The sum of a key's values, other than None.

    Its state is the sum so far. For floats, that is bytes or a Fraction: see `float_sums`.
    """

    def states(self, values: Column) -> States:
        kind = values.type.python_type
        if kind in (int, bool):
            return [Column(writables.LongWritable, values.array)]
        if kind is float:
            return [float_sums.as_terms(values.numbers)]
        distinct, rows = values.distinct()
        if set(map(type, distinct)) == {float, NoneType}:
            return [float_sums.with_gaps(distinct)[rows]]
        for value in distinct:
            if not isinstance(value, _ADDABLE):
                raise self.refusal(value, _wanted_instead(value))
        return [values]

    def merged(self, states: States, labels: Labels) -> States:
        (sums,) = states
        merged = None
        if sums.type == writables.LongWritable:
            merged = _integer_sums(sums.numbers, labels)
        elif sums.type == writables.BytesWritable:
            merged = float_sums.merged(sums, labels)
        return [labels.apply(self._added, sums) if merged is None else merged]

    def results(self, states: States) -> Column:
        (sums,) = states
        if sums.type == writables.LongWritable:
            return sums
        if sums.type == writables.BytesWritable:
            return float_sums.rounded(sums)
        return Column.of(
            [
                float_sums.rounded_group(total) if type(total) in (bytes, Fraction) else total
                for total in sums.to_list()
            ]
        )

    def _added(self, sums: list[Any]) -> Any:
        if not (sums := [each for each in sums if each not in (None, b"")]):
            return None
        kinds = set(map(_kind, set(map(type, sums))))
        if kinds == {int}:
            return sum(sums)
        if kinds <= {int, float}:
            return float_sums.merged_group(sums)
        if kinds == {timedelta}:
            return reduce(operator.add, sums)
        if not kinds <= {int, Decimal}:
            names = " and ".join(sorted(kind.__name__ for kind in kinds))
            raise RecordError(f"{self} cannot add one key's values of the types {names}")
        try:
            return reduce(_UNROUNDED.add, sums)
        except decimal.Inexact:
            raise RecordError(f"A sum of Decimals needs over {_MAX_DIGITS:,} digits") from None


class IntSumReducer(Sum):
    """Hadoop's name for `Sum`."""


class LongSumReducer(Sum):
    """Hadoop's name for `Sum`."""


class Count(Aggregator):
    """How many values a key has, None included."""

    is_repeatable = False

    def states(self, values: Column) -> States:
        return [Column.of_numbers(np.ones(len(values), np.int64))]

    def merged(self, states: States, labels: Labels) -> States:
        return Sum().merged(states, labels)


class Mean(Sum):
    """The sum of a key's values, divided by their number. None is left out of both."""

    width = 2
    is_repeatable = False

    def states(self, values: Column) -> States:
        counts = np.ones(len(values), np.int64)
        if values.type.python_type in (object, NoneType):
            distinct, rows = values.distinct()
            counts = np.array([value is not None for value in distinct])[rows]
        return [*super().states(values), Column.of_numbers(counts)]

    def merged(self, states: States, labels: Labels) -> States:
        return super().merged(states[:1], labels) + super().merged(states[1:], labels)

    def results(self, states: States) -> Column:
        sums, counts = super().results(states[:1]), states[1]
        kind = sums.type.python_type
        if kind is float or (kind is int and _largest(sums.numbers) <= 1 << 53):
            return Column.of_numbers(sums.numbers / counts.numbers, writables.DoubleWritable)
        pairs = zip(sums.to_list(), counts.to_list(), strict=True)
        return Column.of([total / count if count else None for total, count in pairs])


def _wanted_instead(value: object) -> str:
    if isinstance(value, tuple):
        return "numbers. For tuples, give an aggregator for each field, as in reducer=(Sum, Max)"
    return "an int, float, Decimal, timedelta or None. Convert the value in the mapper"


@cache
def _kind(state: type) -> type:
    return next((kind for kind in _ADDABLE if issubclass(state, kind)), float)


def _largest(integers: Numbers) -> int:
    return max(int(integers.max()), -int(integers.min()))


def _integer_sums(integers: Numbers, labels: Labels) -> Column:
    def added(numbers: Numbers) -> Numbers:
        sums = np.zeros(labels.groups, np.int64)
        np.add.at(sums, labels.of_rows, numbers)
        return sums

    if _largest(integers) * len(integers) < 1 << 63:
        return Column.of_numbers(added(integers))
    # These might wrap around, but their halves cannot.
    high, low = added(integers >> 32).astype(object), added(integers & 0xFFFFFFFF).astype(object)
    return Column.of(((high << 32) + low).tolist())
