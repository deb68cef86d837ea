"""Reducers that take a key and its values."""

import reprlib
from collections.abc import Callable, Iterator
from itertools import chain
from operator import length_hint
from typing import Any

from mapreduce.context import Context
from mapreduce.errors import MisuseError
from mapreduce.records.batch import Emit, Groups
from mapreduce.stages.base import ReduceStage
from mapreduce.stages.skipping import HoldingContext, skipping_groups
from mapreduce.stages.user_code import Pairs, UserCode, WatchedInput, noting

_NO_KEY: Any = object()


def _refusing(skipped: list[Any]) -> Iterator[Any]:
    """End a group's values with an error, if they are read after some have been skipped."""
    for key in skipped:
        raise MisuseError(
            f"The values of {reprlib.repr(key)} were read after the call for that key had ended. "
            "To use them later, keep `list(values)`"
        )
    yield from ()


class _Input:
    """Hands out each key with an iterator that reads its values as they are needed."""

    def __init__(self, batches: Iterator[Groups], context: Context) -> None:
        self._batches, self._context = WatchedInput(batches), context
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._starts: list[int] = []
        self._stop = 0  # the row at which the values that are being read end
        self.key = _NO_KEY

    def results(self, reducer: Callable[[Any, Any], Pairs]) -> Iterator[Pairs]:
        context = self._context
        self._advance()
        while self._keys:
            values, starts, keys = self._values, self._starts, iter(self._keys)
            for self._stop, start, self.key in zip(starts[1:], starts, keys, strict=False):
                group = iter(values[start : self._stop])
                context.cursors = keys, group
                yield reducer(self.key, group)
            self.key = next(keys)
            pieces, skipped = self._last_group(), list[Any]()
            yield reducer(self.key, chain.from_iterable(chain(pieces, _refusing(skipped))))
            if sum(map(length_hint, pieces)):  # the reducer has left some
                skipped.append(self.key)
            self._batches.check()
        self.key = _NO_KEY

    def _advance(self) -> bool:
        if (groups := self._batches.next()) is None:
            self._keys = []
            return False
        self._keys, self._values = groups.first_keys().to_list(), groups.values.to_list()
        self._starts, self._stop = groups.starts.tolist(), 0
        if not self._context.is_map:
            self._context.rows_done = self._rows_done
        return True

    def _rows_done(self) -> int:
        return self._stop - sum(map(length_hint, self._context.cursors[-1:]))

    def _last_group(self) -> Iterator[Iterator[Any]]:
        """Yield the pieces of the group that ends this batch, which may go on in later ones."""
        yield self._watched(self._starts[-1], len(self._values))
        while self._advance():
            if self._keys:
                yield self._watched(0, self._starts[0])
                return
            yield self._watched(0, len(self._values))

    def _watched(self, start: int, stop: int) -> Iterator[Any]:
        self._context.cursors, self._stop = (cursor := iter(self._values[start:stop]),), stop
        return cursor


class GroupReducer(ReduceStage):
    def __init__(self, reducer: Any, role: str = "reducer") -> None:
        self._code = UserCode(reducer, "reduce", role)
        self._role = role

    def run(self, batches: Iterator[Groups], emit: Emit, context: Context) -> None:
        source = _Input(batches, context)

        def place() -> str:
            key = "" if source.key is _NO_KEY else f" on the key {reprlib.repr(source.key)}"
            return f"running the {self._role}{key}"

        # A combiner runs in a map, and skips nothing.
        holding = HoldingContext(context) if context.is_skipping and not context.is_map else None
        with (
            noting(place),
            context.collecting(emit) as collector,
            self._code.started(holding or context, collector.collect) as reducer,
        ):
            if holding:
                reducer = skipping_groups(reducer, holding)
            collector.collect(chain.from_iterable(filter(None, source.results(reducer))))
