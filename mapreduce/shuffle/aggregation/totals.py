"""A map's running totals. Keys are matched by hashing, and only what is left has to be sorted."""

from collections.abc import Callable

import numpy as np

from mapreduce.records import Batch, Column
from mapreduce.records.arrays import Numbers
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.shuffle.aggregation.base import Aggregator, Labels, States, concat_states, packed
from mapreduce.shuffle.aggregation.hashing import KeyNumbers

_ROWS_PER_KEY = 4  # a merge goes through every key's state, so it waits for this many rows


def _size(states: States) -> int:
    return sum(column.array.nbytes for column in states)


class _Tally:
    """A state for each key, of batches that have the same types."""

    def __init__(self, aggregator: Aggregator, keys: Column, states: States) -> None:
        self._aggregator, self._key_type = aggregator, keys.type
        self._numbers = KeyNumbers(keys)
        self._labels: list[Numbers] = []
        self._states: list[States] = []
        self._rows = self._bytes = 0
        self.add(keys, states)

    @property
    def nbytes(self) -> int:
        return self._numbers.nbytes + self._bytes

    def takes(self, keys: Column, states: States) -> bool:
        pairs = zip(states, self._states[0], strict=True)
        return keys.type == self._key_type and all(new.type == old.type for new, old in pairs)

    def add(self, keys: Column, states: States) -> None:
        self._hold(self._numbers.of(keys), states)
        if self._bytes >= BATCH_BYTES and self._rows >= _ROWS_PER_KEY * len(self._numbers):
            self._merge()

    def totals(self) -> tuple[Column, States]:
        self._merge()
        keys, numbers = self._numbers.in_order()
        return keys, [column[numbers] for column in self._states[0]]

    def _hold(self, labels: Numbers, states: States) -> None:
        self._labels.append(labels)
        self._states.append(states)
        self._rows += len(labels)
        self._bytes += labels.nbytes + _size(states)

    def _merge(self) -> None:
        labels = Labels(np.concatenate(self._labels, dtype=np.int64), len(self._numbers))
        states = concat_states(self._states)
        self._labels, self._states, self._rows, self._bytes = [], [], 0, 0
        self._hold(np.arange(labels.groups), self._aggregator.merged(states, labels))


class Totals:
    """Gives `spill` a state for each key, whenever the buffer is full."""

    def __init__(
        self, aggregator: Aggregator, buffer_bytes: int, spill: Callable[[Batch], None]
    ) -> None:
        self._aggregator, self._buffer_bytes, self._spill = aggregator, buffer_bytes, spill
        # Columns of different types are pickled to be joined, so that waits until rows are few.
        self._earlier: list[tuple[Column, States]] = []
        self._earlier_bytes = 0
        self._tally: _Tally | None = None

    def add(self, batch: Batch) -> None:
        keys, states = batch.keys, self._aggregator.states(batch.values)
        if self._tally and self._tally.takes(keys, states):
            self._tally.add(keys, states)
        else:
            self._end_tally()
            self._tally = _Tally(self._aggregator, keys, states)
        if self._tally.nbytes + self._earlier_bytes >= self._buffer_bytes:
            self.flush()

    def flush(self) -> None:
        self._end_tally()
        if self._earlier:
            keys, states = self._joined()
            self._spill(Batch(keys, packed(states)))

    def _end_tally(self) -> None:
        if self._tally:
            keys, states = self._tally.totals()
            self._earlier.append((keys, states))
            self._earlier_bytes += 4 * _size([keys, *states])  # what joining them takes
            self._tally = None

    def _joined(self) -> tuple[Column, States]:
        parts, self._earlier, self._earlier_bytes = self._earlier, [], 0
        if len(parts) == 1:
            return parts[0]
        keys, states = zip(*parts, strict=True)
        return _Tally(self._aggregator, Column.concat(keys), concat_states(states)).totals()
