"""Sorting across part files, by giving each reducer a range of keys.

Maps do not partition. They index their sorted runs, and the ranges are cut when all are done.
So the cuts follow the real output, and no mapper has to run twice.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.context import Context
from mapreduce.records import Batch, arrays
from mapreduce.records.arrays import Numbers
from mapreduce.shuffle.ordering import widened
from mapreduce.shuffle.segments import Segment, SegmentWriter
from mapreduce.shuffle.sorting import sorted_rows

# Of one run, for each reducer. A cut is off by at most a sample, and a reducer reads about a
# frame more than it needs.
_SAMPLES_PER_REDUCER = 32
_FRAMES_PER_REDUCER = 8
_MAX_SAMPLES = 1 << 14
_MIN_FRAME_BYTES = 1 << 17
_MAX_CUT_BYTES = 1 << 13  # or the driver would be sent all of a map's keys, if they were huge


def _comparable(batch: Batch) -> pa.Array:
    """Return bytes that compare with any cut as the keys should."""
    return _shortened(widened(batch).order)


def _shortened(strings: pa.Array) -> pa.Array:
    return pc.binary_slice(strings, 0, _MAX_CUT_BYTES)


def group_bounds(batch: Batch) -> tuple[bytes, bytes]:
    extremes = pc.min_max(batch.group).as_py()
    return extremes["min"][:_MAX_CUT_BYTES], extremes["max"][:_MAX_CUT_BYTES]


class KeyRange(NamedTuple):
    """The keys from `low` up to, but not including, `high`; None is no limit."""

    low: bytes
    high: bytes | None

    def span(self, keys: pa.Array) -> tuple[int, int]:
        """Return where the range starts and stops among sorted keys."""
        place = partial(bisect_left, keys, key=lambda scalar: scalar.as_py())
        return place(self.low), len(keys) if self.high is None else place(self.high)

    def trimmed(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield what lies in the range, of a sorted run."""
        for batch in batches:
            start, stop = self.span(_comparable(batch[np.array([0, len(batch) - 1])]))
            if (start, stop) == (0, 2):
                yield batch
            elif start < 2 and stop and (inside := batch[slice(*self.span(_comparable(batch)))]):
                yield inside
            if stop < 2:
                return


class Frames(NamedTuple):
    """The pieces of a run that can be read by themselves."""

    run: Segment
    edges: list[int]
    first_keys: pa.Array
    last_key: bytes
    group_bounds: list[tuple[bytes, bytes]]
    """The least and the greatest group in each, if the job has a `group_key`."""

    def holding(self, keys: KeyRange) -> list[Segment]:
        """Return the part of the run, if any, that may have these keys."""
        start, stop = keys.span(self.first_keys)
        return [self._between(start - 1, stop)] if stop and keys.low <= self.last_key else []

    def holding_groups(self, keys: KeyRange, least: bytes, greatest: bytes) -> Segment:
        """Return the part that has these keys and these groups, and a record on either side."""
        start, stop = keys.span(self.first_keys)
        for frame, (low, high) in enumerate(self.group_bounds):
            if low <= greatest and least <= high:
                start, stop = min(start, frame), max(stop, frame + 1)
        return self._between(start - 1, stop + 1)

    def _between(self, start: int, stop: int) -> Segment:
        edges = self.edges[max(start, 0) : stop + 1]
        return self.run._replace(start=edges[0], stop=edges[-1])


class RunIndex(NamedTuple):
    frames: Frames
    records: int
    samples: pa.Array
    sample_groups: pa.Array
    """Each sample's group, or the sample again if the job has no `group_key`."""


def write_indexed(
    writer: SegmentWriter, batches: Iterable[Batch], records: int, reducers: int, context: Context
) -> RunIndex:
    """Write a sorted run of this many records."""
    count = min(records, _SAMPLES_PER_REDUCER * reducers, _MAX_SAMPLES)
    # One from each stretch. Were it always the middle one, like runs would all err alike.
    stretches = np.arange(count + 1) * records // count
    places = _scattered(count, context.partition) * np.diff(stretches)
    sampled = stretches[:-1] + places.astype(np.int64)
    segments, first_keys, bounds, samples, groups = [], [], [], [], []
    done = 0
    for frame in _frames(batches, records // (_FRAMES_PER_REDUCER * reducers)):
        segments.append(writer.write([frame]))
        rows = sampled[slice(*np.searchsorted(sampled, [done, done + len(frame)]))] - done
        chosen = frame[np.concatenate([[0], rows, [len(frame) - 1]])]
        keys = _comparable(chosen)
        first_keys.append(keys[0].as_py())
        samples.append(keys[1:-1])
        if chosen.group is not None:
            groups.append(_shortened(chosen.group[1:-1]))
            bounds.append(group_bounds(frame))
        done += len(frame)
    edges = [segments[0].start, *(segment.stop for segment in segments)]
    run = segments[0]._replace(stop=edges[-1], map_attempt=context.attempt_id)
    frames = Frames(run, edges, arrays.from_bytes(first_keys), keys[-1].as_py(), bounds)
    joined = pa.concat_arrays(samples)
    return RunIndex(frames, records, joined, pa.concat_arrays(groups) if groups else joined)


def _scattered(count: int, seed: int) -> Numbers:
    """Return numbers that are spread evenly over [0, 1), by steps of the golden ratio."""
    return (np.arange(count) + seed) * 0.6180339887498949 % 1


def _frames(batches: Iterable[Batch], rows: int) -> Iterator[Batch]:
    for batch in batches:
        step = max(1, rows, _MIN_FRAME_BYTES * len(batch) // batch.nbytes)
        for first in range(0, len(batch), step):
            yield batch[first : first + step]


class Share(NamedTuple):
    keys: KeyRange
    records: int
    """An estimate."""


def even_shares(runs: Sequence[RunIndex], reducers: int) -> list[Share]:
    """Cut the keys into ranges of about equal records. Few keys give fewer than `reducers`."""
    if not runs:
        return [Share(KeyRange(b"", None), 1)]
    samples = pa.concat_arrays([run.samples for run in runs])
    rows = sorted_rows(samples)
    groups = arrays.take(pa.concat_arrays([run.sample_groups for run in runs]), rows)
    starts = np.flatnonzero(np.append(True, arrays.to_mask(pc.not_equal(groups[1:], groups[:-1]))))
    counts = [len(run.samples) for run in runs]
    weights = np.repeat(np.divide([run.records for run in runs], counts), counts)
    sizes = np.add.reduceat(weights[rows], starts)
    firsts = _first_groups(sizes, reducers)
    # A group may begin before its first sample, so each cut comes just after the one before.
    lasts = arrays.to_bytes(arrays.take(samples, rows[starts[firsts[1:]] - 1]))
    cuts = [last[: _MAX_CUT_BYTES - 1] + b"\0" for last in lasts]
    ranges = map(KeyRange, [b"", *cuts], [*cuts, None])
    return list(map(Share, ranges, np.add.reduceat(sizes, firsts).round().astype(int).tolist()))


def _first_groups(sizes: Numbers, reducers: int) -> Numbers:
    """Return the group with which each reducer starts.

    A group larger than a share counts as one share, so that the rest are still spread evenly.
    """
    if len(sizes) <= reducers:
        return np.arange(len(sizes))
    largest = np.sort(sizes)[::-1][: reducers - 1]
    left = sizes.sum() - np.append(0, largest.cumsum())
    share = (left / np.arange(reducers, 0, -1)).min()
    sizes = np.minimum(sizes, share)
    owners = (sizes.cumsum() - sizes / 2) // share
    return np.flatnonzero(np.diff(owners, prepend=-1))
