"""Any number of output files from one task, with few of them open.

The first few are written as their records come. The records of the others are sorted by file,
through scratch space if need be, and each of those is written whole at the end.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, groupby, pairwise
from operator import itemgetter

import numpy as np

from mapreduce.context import Context
from mapreduce.errors import RecordError
from mapreduce.formats.base import RecordWriter
from mapreduce.formats.files import FileOutputFormat
from mapreduce.formats.multiple.small_files import SmallFiles
from mapreduce.records import Batch, Column, arrays, writables
from mapreduce.records.arrays import Numbers
from mapreduce.shuffle.grouping import rows_per_batch
from mapreduce.shuffle.merging import merge
from mapreduce.shuffle.segments import Segment, SegmentWriter, read_segment
from minidoop.fs import FileWriter

MAX_FILES = 1_000_000
_OPEN_FILES = 8
_HELD_BYTES = 32 << 20
_MAX_RUNS = 64
_scratch_numbers = count()


def _retyped(column: Column) -> Column:
    """Infer the type again, since one file's share of a mixed column may have a single type."""
    return Column.of(column.to_list()) if column.type == writables.Objects else column


def _file_numbers(batch: Batch) -> Numbers:
    return arrays.to_numbers(batch.order)


def _by_file(batches: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
    for batch in batches:
        numbers = _file_numbers(batch)
        edges = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()
        for start, stop in pairwise(edges):
            part = batch[start:stop]
            yield int(numbers[start]), Batch(_retyped(part.keys), _retyped(part.values))


def _sorted(batch: Batch) -> Iterator[Batch]:
    rows, step = np.argsort(_file_numbers(batch), kind="stable"), rows_per_batch(batch)
    return (batch[rows[first : first + step]] for first in range(0, len(rows), step))


class FileSet:
    """Keeps the order of the records within each file. Its files are dropped if the task fails."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._resources = context.resources.enter_context(ExitStack())
        self._numbers: dict[str, int] = {}
        self._files: list[tuple[str, FileOutputFormat]] = []
        self._writers: dict[int, RecordWriter] = {}
        self._held: list[Batch] = []
        self._held_bytes = 0
        self._runs: list[Segment] = []

    def number(self, name: str, output_format: FileOutputFormat) -> int:
        """Return the number by which `write` knows a file."""
        if not isinstance(name, str):
            raise RecordError(f"An output's name must be a str; got {name!r}")
        if name not in self._numbers:
            if len(self._files) == MAX_FILES:
                raise RecordError(f"Too many output files: a task may write {MAX_FILES}")
            self._numbers[name] = len(self._files)
            self._files.append((name, output_format))
        return self._numbers[name]

    def write(self, numbers: Numbers, batch: Batch) -> None:
        batch = Batch(batch.keys, batch.values, arrays.from_numbers(numbers))
        waits = numbers >= _OPEN_FILES
        if not waits.all():
            direct = batch[np.flatnonzero(~waits)] if waits.any() else batch
            for number, part in _by_file(_sorted(direct)):
                if number not in self._writers:
                    with self._files_kept_in(self._resources):
                        self._writers[number] = self._open(number, self._context.create_output)
                self._writers[number].write_batch(part)
        if waits.any():
            self._held.append(held := batch[np.flatnonzero(waits)])
            self._held_bytes += held.nbytes
            if self._held_bytes > _HELD_BYTES:
                self._spill(self._take_held())
            if len(self._runs) == _MAX_RUNS:
                self._spill(merge(self._take_runs()))

    def close(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()
        sources = self._take_runs() + ([self._take_held()] if self._held else [])
        small_files = SmallFiles(self._context)
        for number, parts in groupby(_by_file(merge(sources)), itemgetter(0)):
            with ExitStack() as resources, self._files_kept_in(resources):
                writer = self._open(number, small_files.create)
                for _, part in parts:
                    writer.write_batch(part)
                writer.close()
        small_files.flush()

    def _open(self, number: int, create: Callable[[str], FileWriter]) -> RecordWriter:
        context, (name, output_format) = self._context, self._files[number]
        file = create(name + output_format.extension(context.conf))
        return output_format.file_writer(file, context)

    @contextmanager
    def _files_kept_in(self, resources: ExitStack) -> Iterator[None]:
        """Register new files with `resources`; the task's would close them before we finish."""
        outer, self._context.resources = self._context.resources, resources
        try:
            yield
        finally:
            self._context.resources = outer

    def _take_held(self) -> Iterator[Batch]:
        held, self._held, self._held_bytes = Batch.concat(self._held), [], 0
        return _sorted(held)

    def _take_runs(self) -> list[Iterator[Batch]]:
        runs, self._runs = self._runs, []
        return [read_segment(run, self._context) for run in runs]

    def _spill(self, batches: Iterator[Batch]) -> None:
        writer = SegmentWriter(f"files-{next(_scratch_numbers)}", self._context)
        self._runs.append(writer.write(batches))
        writer.close()
