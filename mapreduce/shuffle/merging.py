"""Merging sorted runs, a batch at a time. Equal keys come out in the order of their runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice

from mapreduce.context import Context
from mapreduce.counters import Counter
from mapreduce.records import Batch
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.shuffle.grouping import sorted_batches
from mapreduce.shuffle.ordering import sort_column, widened
from mapreduce.shuffle.segments import Segment, SegmentWriter, read_segment
from mapreduce.shuffle.total_order import KeyRange


class _Run:
    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches
        self.exhausted = False
        self._hold(next(batches))

    def _hold(self, held: Batch) -> None:
        # Topping up a half-empty run lets every round move a good share of what is held.
        while not self.exhausted and held.nbytes < BATCH_BYTES // 2:
            if (more := next(self._batches, None)) is None:
                self.exhausted = True
            else:
                held = Batch.concat([held, more]) if len(held) else more
        self.held = held
        if len(held):
            self._column = sort_column(held)
            self.first, self.last = self._column[0].as_py(), self._column[-1].as_py()

    def take_up_to(self, bound: bytes | int, *, inclusive: bool) -> Batch:
        search = bisect_right if inclusive else bisect_left
        cut = search(self._column, bound, key=lambda scalar: scalar.as_py())
        taken = self.held[:cut]
        self._hold(self.held[cut:])
        return taken


def _comparable(sources: Sequence[Iterator[Batch]]) -> list[Iterator[Batch]]:
    """Encode the keys of all runs if any run's are encoded. The batches of a run are alike."""
    started = [(first, source) for source in sources for first in islice(source, 1)]
    runs = [chain(iter([first]), rest) for first, rest in started]
    if any(first.order is not None for first, _ in started):
        return [map(widened, run) for run in runs]
    return list(runs)


def merge(sources: Sequence[Iterator[Batch]]) -> Iterator[Batch]:
    runs = list(map(_Run, _comparable(sources)))
    while runs:
        # Nothing unread can come before the smallest last key among the runs that have more.
        open_ends = [(run.last, index) for index, run in enumerate(runs) if not run.exhausted]
        bound, limiting = min(open_ends, default=(max(run.last for run in runs), len(runs)))
        pieces = [
            run.take_up_to(bound, inclusive=index <= limiting)
            for index, run in enumerate(runs)
            if (run.first, index) <= (bound, limiting)
        ]
        runs = [run for run in runs if len(run.held)]
        if len(pieces) == 1:
            yield pieces[0]
        else:
            yield from sorted_batches(Batch.concat(pieces))


def _counted_read(segment: Segment, context: Context, keys: KeyRange | None) -> Iterator[Batch]:
    batches = read_segment(segment, context)
    for batch in keys.trimmed(batches) if keys else batches:
        if segment.map_attempt:
            context.count(Counter.SPILLED_RECORDS, len(batch))
        yield batch


def merge_segments(
    segments: Sequence[Segment], context: Context, keys: KeyRange | None = None
) -> Iterator[Batch]:
    return merge([_counted_read(segment, context, keys) for segment in segments])


def narrowed(
    segments: Sequence[Segment],
    factor: int,
    context: Context,
    name: str = "merge",
    keys: KeyRange | None = None,
) -> list[Segment]:
    """Merge runs into intermediate files, `factor` at a time, until at most `factor` are left."""
    pending, numbers = list(segments), count()
    while len(pending) > factor:
        writer = SegmentWriter(f"{name}-{next(numbers)}", context)
        merged: list[Segment] = []
        while len(pending) > 1 and (excess := len(merged) + len(pending) - factor) > 0:
            size = min(factor, excess + 1)
            merged.append(writer.write(merge_segments(pending[:size], context, keys)))
            del pending[:size]
        writer.close()
        pending[:0] = merged
    return pending
