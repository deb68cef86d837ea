"""A reducer that works on many keys at once."""

from collections.abc import Iterator

import numpy as np

from mapreduce import Batch, Column, Context
from mapreduce.records.batch import Emit, Groups
from mapreduce.stages.base import ReduceStage


class SumReducer(ReduceStage):
    """Does `yield key, sum(values)` for 64-bit integers, with no Python call for each key."""

    def run(self, batches: Iterator[Groups], emit: Emit, context: Context) -> None:
        last = None  # a batch's last group, which may go on in the next
        for groups in batches:
            running = np.append(0, groups.values.numbers.cumsum())
            sums = np.diff(running[groups.starts], prepend=0, append=running[-1])
            keys = groups.first_keys()
            if last is None:
                sums = sums[1:]
            else:
                keys = Column.concat([last.keys, keys])
                sums[0] += last.values.numbers[0]
            totals = Batch(keys, Column.of_numbers(sums))
            emit(totals[:-1])
            last = totals[-1:]
        if last is not None:
            emit(last)
