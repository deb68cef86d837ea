"""Which parts of the maps' outputs each reducer reads."""

from collections.abc import Sequence
from typing import NamedTuple

from mapreduce.shuffle.map_output import MapOutput, Shuffle
from mapreduce.shuffle.segments import Segment
from mapreduce.shuffle.total_order import Frames, KeyRange, Share, even_shares


class ReduceInput(NamedTuple):
    segments: Sequence[Segment]
    maps: int
    records: int
    """Under total order, an estimate."""
    classes: dict[str, bytes]
    keys: KeyRange | None = None
    """Under total order, the reducer's own keys. Its segments hold others too."""
    runs: Sequence[Frames] = ()
    """Under total order with a `group_key`, where to find the rest of its groups."""

    @property
    def nbytes(self) -> int:
        return sum(segment.stop - segment.start for segment in self.segments)


class Router:
    """Serves one job. Its ranges of keys are cut once, and hold when a map has to run again."""

    def __init__(self, shuffle: Shuffle) -> None:
        self._shuffle = shuffle
        self._shares: list[Share] | None = None

    def input_of(self, partition: int, outputs: Sequence[MapOutput]) -> ReduceInput:
        """`outputs` are those of all maps, in the order of the input."""
        classes = {token: kind for output in outputs for token, kind in output.classes.items()}
        if not self._shuffle.by_ranges:
            segments = [segment for output in outputs for segment in output.segments(partition)]
            records = sum(int(output.records[partition]) for output in outputs)
            return ReduceInput(segments, len(outputs), records, classes)
        if self._shares is None:
            indexes = [index for output in outputs for index in output.indexes]
            self._shares = even_shares(indexes, self._shuffle.reducers)
        if partition >= len(self._shares):
            return ReduceInput([], len(outputs), 0, classes)
        keys, records = self._shares[partition]
        runs = [index.frames for output in outputs for index in output.indexes]
        segments = [segment for run in runs for segment in run.holding(keys)]
        runs = runs if self._shuffle.grouping else []
        return ReduceInput(segments, len(outputs), records, classes, keys, runs)
