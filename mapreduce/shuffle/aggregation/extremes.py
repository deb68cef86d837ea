"""The aggregators that choose one of a key's values. Values compare as keys sort."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from functools import partial
from operator import methodcaller, ne
from types import NoneType
from typing import Any

import numpy as np

from mapreduce.errors import RecordError
from mapreduce.records import Column, writables
from mapreduce.records.arrays import Numbers
from mapreduce.shuffle.aggregation.base import Aggregator, Labels, States
from mapreduce.shuffle.ordering import encode, natural
from mapreduce.shuffle.sorting import ranks

_PLAIN = frozenset([int, float, bool, bytes, Decimal, date, datetime, time, timedelta])
_UNORDERED = (set, frozenset, dict, complex, np.ndarray)
_utf8 = methodcaller("encode", "utf-8", "surrogateescape")


class _Extreme(Aggregator):
    depends_on_order = True  # the first of equal values wins
    _of_numbers: np.ufunc
    _of_objects: Callable[..., Any]

    def merged(self, states: States, labels: Labels) -> States:
        (values,) = states
        kind = values.type.python_type
        if kind is object:
            return [Column.of(self._chosen(values, labels))]
        if kind in (int, bool):
            best = self._best(values.numbers, labels)
            return [Column.of_numbers(best, values.type)]
        places = ranks(encode(values)[0] if kind is tuple else natural(values))
        winners = np.flatnonzero(places == self._best(places, labels)[labels.of_rows])
        firsts = np.full(labels.groups, len(values))
        np.minimum.at(firsts, labels.of_rows[winners], winners)
        return [values[firsts]]

    def results(self, states: States) -> Column:
        (values,) = states
        if values.type == writables.Objects:
            return Column.of(values.to_list())
        return values.converted(writables.BY_PYTHON_TYPE.get(values.type.python_type))

    def _best(self, numbers: Numbers, labels: Labels) -> Numbers:
        best = np.empty(labels.groups, numbers.dtype)
        best[labels.of_rows] = numbers  # any of a group's will do to start with
        self._of_numbers.at(best, labels.of_rows, numbers)
        return best

    def _chosen(self, objects: Column, labels: Labels) -> list[Any]:
        values, rows = objects.distinct()
        try:
            choose = partial(self._of_objects, key=self._sort_key(values), default=None)
            return list(map(choose, labels.lists(values, rows)))
        except (TypeError, UnicodeError, InvalidOperation) as error:
            raise RecordError(f"{self} cannot compare one key's values: {error}") from None

    def _sort_key(self, values: list[Any]) -> Callable[[Any], Any] | None:
        kinds = set(map(type, values)) - {NoneType}
        if kinds == {str}:
            return _utf8
        # Only NaN differs from itself.
        return None if kinds <= _PLAIN and not any(map(ne, values, values)) else self._comparable

    def _comparable(self, value: Any) -> tuple[Any, ...]:
        """As in a typed column, None comes first and NaN last, and text goes by its bytes."""
        if isinstance(value, _UNORDERED):
            raise self.refusal(value, "values that have an order")
        if isinstance(value, (tuple, list)):
            return 1, tuple(map(self._comparable, value))
        if isinstance(value, str):
            return 1, _utf8(value).decode("latin-1")
        return (0,) if value is None else (2,) if value != value else (1, value)


class Min(_Extreme):
    """The least of a key's values, other than None; the first, if several are equal."""

    _of_numbers, _of_objects = np.minimum, min


class Max(_Extreme):
    """The greatest of a key's values, other than None; the first, if several are equal."""

    _of_numbers, _of_objects = np.maximum, max
