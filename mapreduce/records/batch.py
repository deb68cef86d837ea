"""The unit in which records move."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from mapreduce.records import arrays
from mapreduce.records.arrays import Numbers
from mapreduce.records.column import Column
from mapreduce.records.writables import Writable

BATCH_BYTES = 1 << 20
"""The size to aim for: large enough to hide per-batch work, small enough for a CPU's cache."""

Pair = tuple[Any, Any]
RecordTypes = tuple[Writable | None, Writable | None]
"""The declared types of keys and values; None follows the Python type."""


@dataclass(frozen=True, slots=True)
class Batch:
    keys: Column
    values: Column
    order: pa.Array | None = None
    """In the shuffle: bytes that sort as the keys should, where the keys themselves do not."""
    group: pa.Array | None = None
    """In the shuffle of a job that has a `group_key`: bytes that are equal within a group."""

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        orders = [batch.order for batch in batches if batch.order is not None]
        groups = [batch.group for batch in batches if batch.group is not None]
        return Batch(
            Column.concat([batch.keys for batch in batches]),
            Column.concat([batch.values for batch in batches]),
            pa.concat_arrays(orders) if orders else None,
            pa.concat_arrays(groups) if groups else None,
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Numbers) -> "Batch":
        def picked(array: pa.Array | None) -> pa.Array | None:
            return None if array is None else arrays.pick(array, rows)

        return Batch(self.keys[rows], self.values[rows], picked(self.order), picked(self.group))

    @property
    def nbytes(self) -> int:
        columns = (self.keys.array, self.values.array, self.order, self.group)
        return sum(array.nbytes for array in columns if array is not None)

    def bounded(self) -> Iterator["Batch"]:
        """Yield slices of at most twice `BATCH_BYTES`, or of one record."""
        if len(self) > 1 and self.nbytes > 2 * BATCH_BYTES:
            yield from self[: len(self) // 2].bounded()
            yield from self[len(self) // 2 :].bounded()
        else:
            yield self

    def pairs(self) -> Iterator[Pair]:
        return zip(self.keys.to_list(), self.values.to_list(), strict=True)

    def converted(self, types: RecordTypes) -> "Batch":
        return Batch(self.keys.converted(types[0], "key"), self.values.converted(types[1], "value"))


Emit = Callable[[Batch], None]


@dataclass(frozen=True, slots=True)
class Groups:
    """A batch of sorted records. A group may run on through any number of these."""

    keys: Column
    values: Column
    starts: Numbers
    """The rows at which a group begins. Any before the first belong to the previous batch's."""
    key_rows: Numbers | None = None
    """Where each value's key is in `keys`, if not in the same row. This spares sorting keys."""

    def first_keys(self) -> Column:
        return self.keys[self.starts if self.key_rows is None else self.key_rows[self.starts]]

    def records(self) -> Batch:
        return Batch(self.keys if self.key_rows is None else self.keys[self.key_rows], self.values)
