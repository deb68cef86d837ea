"""What one attempt at a task does, on any executor."""

import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from mapreduce.context import Context
from mapreduce.counters import SHUFFLE_ERRORS, Counter, Counters
from mapreduce.formats.base import InputFormat, InputSplit, OutputFormat
from mapreduce.history import Kind
from mapreduce.inheritance.process import ProcessState
from mapreduce.records import Batch, objects
from mapreduce.records.batch import Emit, Groups, RecordTypes
from mapreduce.shuffle.map_output import MapOutput, MapOutputBuffer, Shuffle
from mapreduce.shuffle.reduce_input import reduce_input
from mapreduce.shuffle.routing import ReduceInput
from mapreduce.stages.base import MapStage, ReduceStage
from minidoop.config import Configuration


@dataclass(frozen=True)
class Plan:
    """A job with every default filled in: all that its tasks need."""

    job_id: str
    conf: Configuration
    input_format: InputFormat
    mapper: MapStage
    shuffle: Shuffle
    reducer: ReduceStage
    output_format: OutputFormat
    output_types: RecordTypes
    process_state: ProcessState
    own_packages: frozenset[str]
    """These count as the job's own modules even if they are installed."""


class Directories(NamedTuple):
    scratch_uri: str
    staging_uri: str
    """Where each attempt makes a directory for its output; empty if the job writes no files."""


class Assignment(NamedTuple):
    attempt_id: str
    kind: Kind
    number: int
    input: InputSplit | ReduceInput
    directories: Directories
    is_last: bool = False
    """Whether no task of the job is left to start, so that its worker need not be kept."""


class TaskResult(NamedTuple):
    counters: Counters
    map_output: MapOutput | None
    output_names: set[str]


_MAP_COUNTERS = (Counter.MAP_INPUT_RECORDS, Counter.MAP_OUTPUT_RECORDS, Counter.SPILLED_RECORDS)
_SHUFFLE_COUNTERS = (
    Counter.MAP_OUTPUT_BYTES,
    Counter.COMBINE_INPUT_RECORDS,
    Counter.COMBINE_OUTPUT_RECORDS,
)
_REDUCE_COUNTERS = (
    Counter.REDUCE_INPUT_GROUPS,
    Counter.REDUCE_INPUT_RECORDS,
    Counter.REDUCE_OUTPUT_RECORDS,
    Counter.FAILED_SHUFFLE,
    *(counter for counter in Counter if counter.value[0] == SHUFFLE_ERRORS),
)


class _Span(NamedTuple):
    """The task's progress before and after its latest batch of input."""

    start: float
    stop: float
    rows: int


class Task:
    def __init__(self, plan: Plan, assignment: Assignment) -> None:
        self._plan, self._assignment = plan, assignment
        attempt_id, (scratch_uri, staging_uri) = assignment.attempt_id, assignment.directories
        output_uri = staging_uri and f"{staging_uri}/{attempt_id}"
        is_map, conf = assignment.kind == "map", plan.conf.copy()
        self.context = Context(conf, attempt_id, is_map, assignment.number, scratch_uri, output_uri)
        # Hadoop's names for the same, which users' code and streaming programs read.
        conf["mapreduce.task.id"] = "task" + attempt_id.removeprefix("attempt").rpartition("_")[0]
        conf["mapreduce.task.attempt.id"], conf["mapreduce.task.ismap"] = attempt_id, is_map
        conf["mapreduce.task.partition"] = assignment.number
        if output_uri:
            conf["mapreduce.task.output.dir"] = output_uri
        self._span = _Span(0.0, 0.0, 1)

    @property
    def progress(self) -> float:
        start, stop, rows = self._span
        if share_consumed := self.context.share_consumed:
            return stop * share_consumed()
        return start + (stop - start) * min(1.0, max(0.0, self.context.rows_done() / rows))

    def run(self) -> TaskResult:
        context, given, output = self.context, self._assignment.input, None
        started_s = time.process_time()
        with context.resources:
            if isinstance(given, ReduceInput):
                self._reduce(given)
                peak = Counter.REDUCE_PHYSICAL_MEMORY_BYTES_MAX
            else:
                output = self._map(given)
                peak = Counter.MAP_PHYSICAL_MEMORY_BYTES_MAX
        context.count(Counter.CPU_MILLISECONDS, round(1000 * (time.process_time() - started_s)))
        unit = 1 if sys.platform == "darwin" else 1024
        context.count(peak, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
        return TaskResult(context.counters, output, context.output_names)

    def _map(self, split: InputSplit) -> MapOutput | None:
        plan, context = self._plan, self.context
        context.split = split
        context.conf.update({name: str(value) for name, value in split.task_settings().items()})
        self._report(_MAP_COUNTERS)

        def run(emit: Emit) -> None:
            with closing(plan.input_format.record_reader(split, context)) as reader:
                context.record_place = lambda row: reader.place(row) or str(context.split)
                batches = self._read(reader.batches(), reader.progress)
                plan.mapper.run(batches, self._counted(emit, Counter.MAP_OUTPUT_RECORDS), context)

        if not plan.shuffle.reducers:
            self._write_output(run)
            return None
        self._report(_SHUFFLE_COUNTERS)
        buffer = MapOutputBuffer(plan.shuffle, context)
        run(buffer.add)
        return buffer.finish()

    def _read(self, batches: Iterator[Batch], progress: Callable[[], float]) -> Iterator[Batch]:
        for batch in filter(len, batches):
            self.context.count(Counter.MAP_INPUT_RECORDS, len(batch))
            with self._working_on(len(batch), progress()):
                yield batch

    @contextmanager
    def _working_on(self, rows: int, progress_after: float) -> Iterator[None]:
        start = self._span.stop
        stop = min(1.0, max(start, progress_after))
        self._span = _Span(start, stop, max(1, rows))
        yield
        self._span, self.context.rows_done = _Span(stop, stop, 1), lambda: 0

    def _reduce(self, given: ReduceInput) -> None:
        plan, context = self._plan, self.context
        self._report(_REDUCE_COUNTERS)
        objects.import_classes(given.classes)
        context.count(Counter.SHUFFLED_MAPS, given.maps)
        context.count(Counter.MERGED_MAP_OUTPUTS, given.maps)
        context.count(Counter.REDUCE_SHUFFLE_BYTES, given.nbytes)

        def groups() -> Iterator[Groups]:
            for batch in reduce_input(given, plan.shuffle, context):
                context.count(Counter.REDUCE_INPUT_GROUPS, len(batch.starts))
                context.count(Counter.REDUCE_INPUT_RECORDS, rows := len(batch.values))
                with self._working_on(rows, min(1.0, self._span.stop + rows / given.records)):
                    yield batch

        def run(emit: Emit) -> None:
            plan.reducer.run(groups(), self._counted(emit, Counter.REDUCE_OUTPUT_RECORDS), context)

        self._write_output(run)

    def _write_output(self, run: Callable[[Emit], None]) -> None:
        writer = self._plan.output_format.record_writer(self.context)
        run(lambda batch: writer.write_batch(batch.converted(self._plan.output_types)))
        writer.close()

    def _counted(self, emit: Emit, counter: Counter) -> Emit:
        def count_and_emit(batch: Batch) -> None:
            if len(batch):
                self.context.count(counter, len(batch))
                emit(batch)

        return count_and_emit

    def _report(self, counters: Sequence[Counter]) -> None:
        """Have these in the report even if they stay at 0."""
        for counter in counters:
            self.context.count(counter, 0)
