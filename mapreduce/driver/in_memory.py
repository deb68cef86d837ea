"""Running a job's tasks on pairs in memory, for tests and debuggers."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, chdir
from dataclasses import replace
from itertools import chain

from mapreduce.context import Context
from mapreduce.counters import Counters
from mapreduce.driver.omissions import require_good_input
from mapreduce.driver.side_files import localize, side_files
from mapreduce.formats.base import (
    BATCH_MAPPER,
    BatchReader,
    BatchWriter,
    InputFormat,
    InputSplit,
    OutputFormat,
    RecordReader,
    RecordWriter,
)
from mapreduce.formats.uniform_types import ArrowTypes, uniform_types, with_types
from mapreduce.history import Kind
from mapreduce.inheritance.modules import is_ours
from mapreduce.inheritance.process import restoring_generators, restoring_process
from mapreduce.records import Batch
from mapreduce.records.batch import Pair
from mapreduce.shuffle.routing import ReduceInput, Router
from mapreduce.worker.setup import set_up_process
from mapreduce.worker.tasks import Assignment, Directories, Plan, Task, TaskResult
from minidoop.config import Configuration
from minidoop.fs import resolve


class Applied(list[Pair]):
    """The pairs that a job gave, in the order of its part files."""

    def __init__(self, batches: Sequence[Batch], counters: Counters) -> None:
        super().__init__(chain.from_iterable(batch.pairs() for batch in batches))
        self.counters = counters


class _AllPairs(InputSplit):
    arrow_types: ArrowTypes = None, None

    def __str__(self) -> str:
        return "the given pairs"


class _Reader(BatchReader):
    def __init__(self, batches: Sequence[Batch]) -> None:
        self._batches, self._first_record = batches, 0

    def batches(self) -> Iterator[Batch]:
        for batch in self._batches:
            yield batch
            self._first_record += len(batch)

    def place(self, row: int) -> str:
        return f"index {self._first_record + row} of the given pairs"


class MemoryInput(InputFormat):
    def __init__(self, batches: Iterable[Batch] = ()) -> None:
        self._batches = list(batches)

    def splits(self, conf: Configuration) -> Sequence[InputSplit]:
        split = _AllPairs()
        split.length = sum(map(len, self._batches))
        if conf.get_bool(BATCH_MAPPER, False):
            stored_as = {(batch.keys.type, batch.values.type) for batch in self._batches}
            split.arrow_types = uniform_types(stored_as, self._batches)
        return [split]

    def record_reader(self, split: _AllPairs, context: Context) -> RecordReader:
        return _Reader([with_types(batch, split.arrow_types) for batch in self._batches])


class _MemoryOutput(OutputFormat, BatchWriter):
    def __init__(self) -> None:
        self.batches: list[Batch] = []

    def record_writer(self, context: Context) -> RecordWriter:
        return self

    def write_batch(self, batch: Batch) -> None:
        if len(batch):
            self.batches.append(batch)


def run_in_memory(plan: Plan) -> tuple[list[Batch], Counters]:
    """Run one map and then each reducer, once. What they raise arrives as itself."""
    try:
        return _run_tasks(plan)
    except Exception as error:
        trace = error.__traceback__
        while trace and is_ours(trace.tb_frame.f_code.co_filename):
            trace = trace.tb_next
        # The frames that lead to the user's code would fill a notebook's cell.
        error.__traceback__ = trace or error.__traceback__
        raise


def _run_tasks(plan: Plan) -> tuple[list[Batch], Counters]:
    plan = replace(plan, output_format=(output := _MemoryOutput()))
    conf, counters, skipped = plan.conf, Counters(), list[str]()
    (split,) = plan.input_format.splits(conf)
    conf["mapreduce.job.id"], conf["mapreduce.job.maps"] = plan.job_id, 1
    fs, root = resolve(f"memory:///{plan.job_id}", conf)
    directories = Directories(fs.qualify(f"{root}/scratch"), fs.qualify(f"{root}/output"))

    def run(kind: Kind, number: int, given: InputSplit | ReduceInput) -> TaskResult:
        attempt_id = f"attempt{plan.job_id.removeprefix('job')}_{kind[0]}_{number:06}_0"
        assignment = Assignment(attempt_id, kind, number, given, directories)
        with restoring_process(), restoring_generators():
            set_up_process(plan, assignment)
            result = (task := Task(plan, assignment)).run()
        counters.merge(result.counters)
        skipped.extend(task.context.skipped)
        return result

    with ExitStack() as stack:
        fs.makedirs(root)
        stack.callback(fs.delete, root, recursive=True)
        if files := side_files(conf):
            directory = f"{stack.enter_context(tempfile.TemporaryDirectory())}/files"
            localize(files, directory, conf)
            stack.enter_context(chdir(directory))
        if mapped := run("map", 0, split).map_output:
            router = Router(plan.shuffle)
            for number in range(plan.shuffle.reducers):
                run("reduce", number, router.input_of(number, [mapped]))
    require_good_input(counters, skipped)
    return output.batches, counters
