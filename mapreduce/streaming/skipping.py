"""Finding the records that a streaming mapper fails on, by running it on parts of its input."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from mapreduce.context import Context
from mapreduce.records.batch import Batch
from mapreduce.stages.skipping import good_rows, skip_input
from mapreduce.streaming.launch import Child
from mapreduce.streaming.pipes import Pipes

MAX_BAD_IN_A_ROW = 100
"""Each costs two runs of the program, so one that fails on everything would take hours."""
_TAIL_BYTES = 4096


class Screen:
    """Passes on the records that trial runs of a program get through."""

    def __init__(
        self,
        start: Callable[[], AbstractContextManager[Child]],
        encode: Callable[[Batch], memoryview],
        context: Context,
    ) -> None:
        self._start, self._encode, self._context = start, encode, context
        self._bad_in_a_row = 0

    def passing(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        if self._trial():  # it fails with no input, as grep does, so a failure blames no record
            return batches
        return filter(len, map(self._without_bad, batches))

    def _without_bad(self, batch: Batch) -> Batch:
        def fault(rows: slice) -> Exception | None:
            if not (error := self._trial(batch[rows])):
                self._bad_in_a_row = 0
            return error

        good = good_rows(len(batch), fault, self._skip)
        return batch if len(good) == len(batch) else batch[good]

    def _skip(self, row: int, error: Exception) -> None:
        self._bad_in_a_row += 1
        if self._bad_in_a_row > MAX_BAD_IN_A_ROW:
            raise ChildProcessError(
                f"More than {MAX_BAD_IN_A_ROW} records in a row are bad: {error}"
            )
        skip_input(self._context, self._context.record_place(row), str(error))

    def _trial(self, *batches: Batch) -> Exception | None:
        tail = bytearray()

        def keep_tail(errors: bytes) -> None:
            tail[:] = (tail + errors)[-_TAIL_BYTES:]

        with self._start() as child:
            pipes = Pipes(child, map(self._encode, batches), keep_tail, self._context.progress)
            deque(pipes.output(failure_is_final=True), 0)
        if not (status := child.process.returncode):
            return None
        last_line = tail.decode(errors="replace").strip().rpartition("\n")[2]
        return ChildProcessError(f"the mapper failed with code {status}. {last_line}".strip())
