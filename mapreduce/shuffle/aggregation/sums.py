"""The aggregators that add."""

import decimal
from datetime import timedelta
from decimal import Decimal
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
            return [float_sums.of_objects(distinct)[rows]]
        for value in distinct:
            if not isinstance(value, _ADDABLE):
                raise self.refusal(value, _wanted_instead(value))
        return [values]

    def merged(self, states: States, labels: Labels) -> States:
        (sums,) = states
        if sums.type == writables.LongWritable:
            return [_integer_sums(sums.numbers, labels)]
        if sums.type == writables.BytesWritable and (merged := float_sums.merged(sums, labels)):
            return [merged]
        return [Column.of(self._object_sums(sums, labels))]

    def results(self, states: States) -> Column:
        (sums,) = states
        if sums.type == writables.LongWritable:
            return sums
        if sums.type == writables.BytesWritable:
            return float_sums.rounded(sums)
        return Column.of(float_sums.rounded_objects(sums.to_list()))

    def _object_sums(self, sums: Column, labels: Labels) -> list[Any]:
        distinct, rows = sums.distinct()
        distinct = [None if each == b"" else each for each in distinct]
        groups, kinds = labels.lists(distinct, rows), _kinds(distinct)
        if kinds <= {int, Decimal} or kinds == {timedelta}:
            return self._exact_sums(groups, kinds)
        if (
            kinds <= {int, float}
            and float_sums.can_hold(distinct)
            and (merged := float_sums.merged(float_sums.of_objects(distinct)[rows], labels))
        ):
            # The sum of a key that has no float stays an int.
            is_float = np.array([isinstance(each, (float, bytes)) for each in distinct])
            float_counts = np.bincount(labels.of_rows, is_float[rows]).tolist()
            return [
                terms if floats else sum(group) if group else None
                for terms, floats, group in zip(merged.to_list(), float_counts, groups, strict=True)
            ]
        return list(map(self._group_sum, groups))

    def _group_sum(self, group: list[Any]) -> Any:
        """The slow way, for huge numbers among floats, or keys whose types do not mix."""
        kinds = _kinds(group)
        if kinds in ({float}, {int, float}):
            return float_sums.merged_group(group)
        if kinds <= {int, Decimal} or kinds == {timedelta}:
            return self._exact_sums([group], kinds)[0]
        names = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise RecordError(f"{self} cannot add one key's values of the types {names}")

    def _exact_sums(self, groups: list[list[Any]], kinds: set[type]) -> list[Any]:
        zero = timedelta() if timedelta in kinds else 0
        try:
            with decimal.localcontext(_UNROUNDED):
                return [sum(group, zero) if group else None for group in groups]
        except decimal.Inexact:
            raise RecordError(f"A sum of Decimals needs over {_MAX_DIGITS:,} digits") from None
        except OverflowError as error:
            raise RecordError(f"A sum of timedeltas is out of range: {error}") from None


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
        if kind is float or (kind is int and _largest(sums.numbers) <= float_sums.MAX_EXACT_INT):
            return Column.of_numbers(sums.numbers / counts.numbers, writables.DoubleWritable)
        pairs = zip(sums.to_list(), counts.to_list(), strict=True)
        try:
            return Column.of([total / count if count else None for total, count in pairs])
        except OverflowError:
            raise RecordError("A mean of integers is too large for a float") from None


def _wanted_instead(value: object) -> str:
    if isinstance(value, tuple):
        return "numbers. For tuples, give an aggregator for each field, as in reducer=(Sum, Max)"
    return "an int, float, Decimal, timedelta or None. Convert the value in the mapper"


def _kinds(sums: list[Any]) -> set[type]:
    """Return the types that these are sums of. Bytes and Fractions are sums of floats."""
    return {
        next((kind for kind in _ADDABLE if issubclass(stored, kind)), float)
        for stored in set(map(type, sums))
    } - {NoneType}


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
