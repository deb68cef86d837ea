"""A map's running totals. Keys are matched by hashing, and only what is left has to be sorted."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from mapreduce.records import Batch, Column
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.records.writables import Writable
from mapreduce.shuffle.aggregation.base import Aggregator, States, concat_states, packed
from mapreduce.shuffle.aggregation.hashing import labelled

_FIRST_ROUND_BYTES = 8 * BATCH_BYTES
_GROWTH = 8  # totals are hashed again in each round, so this much more input must come between


class _Rows(NamedTuple):
    keys: Column
    states: States

    def nbytes(self) -> int:
        return sum(column.array.nbytes for column in (self.keys, *self.states))

    def types(self) -> list[Writable]:
        return [column.type for column in (self.keys, *self.states)]


class Totals:
    def __init__(
        self, aggregator: Aggregator, buffer_bytes: int, spill: Callable[[Batch], None]
    ) -> None:
        self._aggregator, self._buffer_bytes, self._spill = aggregator, buffer_bytes, spill
        self._held: list[_Rows] = []
        self._bytes = 0
        self._round_bytes = min(_FIRST_ROUND_BYTES, buffer_bytes)

    def add(self, batch: Batch) -> None:
        self._held.append(_Rows(batch.keys, self._aggregator.states(batch.values)))
        self._bytes += self._held[-1].nbytes()
        if self._bytes >= self._round_bytes:
            self._merge()
            wanted = max(self._round_bytes, _GROWTH * self._bytes)
            self._round_bytes = min(wanted, self._buffer_bytes)
            if 3 * self._bytes >= self._buffer_bytes:
                self._release()

    def finish(self) -> None:
        if self._held:
            self._merge()
            self._release()

    def _merge(self) -> None:
        # Rows of different types are pickled to be joined, so there should be few of them.
        parts = [self._merged(list(alike)) for _, alike in groupby(self._held, _Rows.types)]
        self._held = parts if len(parts) == 1 else [self._merged(parts)]
        self._bytes = self._held[0].nbytes()

    def _merged(self, parts: Sequence[_Rows]) -> _Rows:
        keys, labels = labelled(Column.concat([part.keys for part in parts]))
        states = concat_states(part.states for part in parts)
        return _Rows(keys, self._aggregator.merged(states, labels))

    def _release(self) -> None:
        keys, states = self._held.pop()
        self._bytes = 0
        self._spill(Batch(keys, packed(states)))
