"""Jobs that hand their pairs to other jobs, or to the driver."""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
from collections import namedtuple
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minidoop
from mapreduce import (
    IntWritable,
    Job,
    JobError,
    MultipleInputs,
    MultipleOutputs,
    NullOutputFormat,
    Pipeline,
    SequenceFileOutputFormat,
    Text,
)
from mapreduce.driver.executors.datanodes import DatanodeExecutor
from mapreduce.history import history_directory
from mapreduce.splits import MAX_SIZE
from tests.conftest import PATIENT
from tests.waiting import eventually

SMALL_SPLITS = {MAX_SIZE: 1}


def words(offset, line):
    for word in line.split():
        yield word, 1


def total(key, counts):
    yield key, sum(counts)


def swapped(key, value):
    yield value, key


COUNT = Job("count", mapper=words, reducer=total)


class Flow:
    """Runs jobs on a runner's executor, from a file of its directory."""

    def __init__(self, runner):
        self.runner, self.source = runner, runner.directory / "in"
        self.target = runner.directory / "out"
        self.source.write_text("b a b\nc b a\n")

    def job(self, job=None, /, **arguments):
        job = job or Job(**arguments)
        return replace(job, conf=self.runner.settings | dict(job.conf))

    def run(self, *jobs, **options):
        pipeline = Pipeline(*map(self.job, jobs))
        return pipeline.run(self.source, self.target, verbose=False, **options)

    def persist(self, job, source=None):
        return self.job(job).persist(self.source if source is None else source, verbose=False)

    def lines(self):
        parts = sorted(self.target.glob("part-*"))
        return [line for part in parts for line in part.read_text().splitlines()]

    def scratch(self):
        return list(self.runner.directory.glob("home/scratch/*"))


@pytest.fixture
def flow(run_in_driver):
    return Flow(run_in_driver)


@pytest.fixture
def anywhere(run_anywhere):
    return Flow(run_anywhere)


def test_only_the_last_output_appears(anywhere):
    counters = anywhere.run(replace(COUNT, reducers=2), Job(mapper=swapped))

    assert anywhere.lines() == ["1\tc", "2\ta", "3\tb"]
    assert anywhere.runner.leftovers() == [anywhere.target]
    assert [each["Map input records"] for each in counters.by_job] == [2, 3]
    assert counters["Map input records"] == 5


def test_pairs_of_any_type_arrive_as_they_are(anywhere):
    @dataclass(frozen=True)
    class Point:
        x: int

    class Colour(Enum):
        RED = 1

    row = namedtuple("row", "a b")
    values = [None, True, -0.0, 2**70, "a\tb\n\udcff", b"\0", (1, ("x", None)), {"k": [date.max]}]
    values += [Point(3), Colour.RED, row(1, 2), pa.record_batch({"n": [1, 2]})]

    def emit(offset, line):
        return enumerate(values) if offset == 0 else ()

    def compare(number, value):
        yield number, (type(value), value) == (type(values[number]), values[number])

    # The job in the middle names none of the classes.
    pairs = anywhere.persist(Job(), anywhere.persist(Job(mapper=emit)))

    assert [(type(value), repr(value)) for _, value in pairs] == [
        (type(v), repr(v)) for v in values
    ]
    assert dict(anywhere.persist(Job(mapper=compare), pairs)) == dict.fromkeys(range(12), True)


def test_a_class_that_a_task_makes_reaches_later_jobs(anywhere):
    def emit(offset, line):
        yield offset, namedtuple("made", "words")(line.split())

    anywhere.run(Job(mapper=emit), Job(), Job(mapper=lambda key, row: [(key, row.words[0])]))

    assert anywhere.lines() == ["0\tb", "6\tc"]


def test_writables_stay_as_they_were_declared(flow):
    flow.run(
        replace(COUNT, output_types=(Text, IntWritable)),
        Job(output_format=SequenceFileOutputFormat),
    )

    assert b"io.IntWritable" in (flow.target / "part-r-00000").read_bytes()


def test_a_batch_mapper_gets_columns(flow):
    def tabled(offsets, lines):
        return offsets, pa.table({"line": lines, "at": offsets})

    def picked(keys, rows):
        return rows.field("line"), rows.field("at")

    flow.run(Job(batch_mapper=tabled), Job(batch_mapper=picked))

    assert flow.lines() == ["b a b\t0", "c b a\t6"]


UNEVEN = {  # name: (values, as a batch mapper gets them)
    "a null": ([None, 1], [None, 1]),
    "numbers": ([1, 2.5], [1.0, 2.5]),
    "tuples": ([("a", None), ("b", 2)], [{"0": "a", "1": None}, {"0": "b", "1": 2}]),
    "rows": ([{"a": 1}, {"b": "x"}], [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
}


@pytest.mark.parametrize(("values", "expected"), UNEVEN.values(), ids=list(UNEVEN))
def test_a_batch_mapper_gets_one_type_however_the_pairs_were_divided(flow, values, expected):
    def describe(keys, column):
        return keys, [[str(column.type), each] for each in column.to_pylist()]

    second, results = flow.job(batch_mapper=describe), []
    for reducers in 1, 2:
        first = flow.job(
            mapper=lambda offset, line: [] if offset else enumerate(values), reducers=reducers
        )
        pipeline = Pipeline(first, second)
        results += [list(pipeline.persist(flow.source, verbose=False)), pipeline.apply([(0, "")])]

    assert results == [results[0]] * 4
    assert repr([value for _, (_, value) in results[0]]) == repr(expected)


def test_pairs_that_have_no_one_type_are_refused_for_a_batch_mapper(flow):
    mixed = flow.persist(Job(mapper=lambda offset, line: [(0, offset or line)]))

    with pytest.raises(JobError, match=r"batch mapper.*both integers and text"):
        flow.persist(Job(batch_mapper=swapped), mixed)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 400), min_size=1, max_size=4), st.integers(1, 3000))
def test_order_and_contents_survive_any_splits(flow, sizes, split_size):
    flow.source.write_text("".join(f"{size}{' ' * n}\n" for n, size in enumerate(sizes)))
    expected = [(size, number) for size in sizes for number in range(size)]

    def spread(offset, line):
        return ((int(line), number) for number in range(int(line)))

    first = flow.persist(Job(mapper=spread, reducers=0, conf={MAX_SIZE: 4}))
    second = flow.persist(Job(reducers=0, conf={MAX_SIZE: split_size}), first)

    assert list(first) == list(second) == expected
    assert len(second) == len(expected)


def test_one_file_is_split_and_its_maps_stay_in_order(flow):
    numbers = Job(mapper=lambda offset, line: ((n, None) for n in range(500) if offset == 0))
    counters = flow.run(replace(numbers, reducers=0), Job(reducers=0, conf=SMALL_SPLITS))

    assert counters.by_job[1]["Launched map tasks"] > 2
    assert flow.lines() == list(map(str, range(500)))


def test_no_pairs_make_an_empty_output(flow):
    flow.run(Job(mapper=lambda offset, line: []), Job(reducers=0), Job())

    assert sorted(os.listdir(flow.target)) == ["_SUCCESS", "part-r-00000"]


def test_a_loop_stops_on_a_counter_and_keeps_one_round(anywhere):
    def halve(word, count, context):
        context.increment("Counts", "Large", count // 2 > 0)
        yield word, count // 2

    counts, rounds = anywhere.persist(COUNT), 0
    gc.disable()  # a round's files must not wait for the collector
    try:
        while not rounds or counts.counters["Counts", "Large"]:
            counts, rounds = anywhere.persist(Job(mapper=halve), counts), rounds + 1
            assert len(anywhere.scratch()) == 1
    finally:
        gc.enable()

    assert (rounds, dict(counts)) == (2, {"a": 0, "b": 0, "c": 0})
    del counts
    assert anywhere.scratch() == []


def test_a_task_may_read_a_dataset_that_it_names(anywhere):
    counts = anywhere.persist(COUNT)

    def look_up(offset, line):
        yield line[0], dict(counts)[line[0]]

    assert list(anywhere.persist(Job(mapper=look_up))) == [("b", 3), ("c", 1)]


def test_datasets_and_files_are_joined(flow):
    counts = flow.persist(COUNT)
    inputs = MultipleInputs().add(counts).add(flow.source, mapper=words)
    job = flow.job(input_format=inputs, reducer=total)

    assert dict(job.persist(verbose=False)) == {"a": 4, "b": 6, "c": 2}
    assert dict(flow.persist(Job(reducer=total), [counts, counts])) == {"a": 4, "b": 6, "c": 2}
    assert len(flow.persist(Job(reducers=0), [counts, flow.source])) == 5


def test_a_dataset_may_outlive_its_directory(flow):
    dataset = flow.persist(COUNT)
    shutil.rmtree(flow.runner.directory / "home")

    dataset.close()

    with pytest.raises(JobError, match="closed"):
        list(dataset)


def test_an_interrupt_shows_none_of_the_drivers_frames(flow):
    def interrupted(key, value):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        flow.run(COUNT, Job(mapper=interrupted))

    assert "supervisor.py" not in [entry.path.name for entry in caught.traceback]


def test_a_closed_dataset_is_refused(flow):
    with flow.persist(COUNT) as counts:
        assert repr(counts) == "<Dataset of 3 pairs, from the job count>"

    assert flow.scratch() == []
    with pytest.raises(JobError, match="dataset of the job count has been closed"):
        flow.persist(Job(), counts)


@pytest.mark.parametrize("offset", [0, 9, 40, 500])
def test_damage_is_found(flow, offset):
    counts = flow.persist(COUNT)
    (file,) = flow.runner.directory.glob("home/scratch/*/*/pairs")
    data = bytearray(file.read_bytes())
    data[offset] ^= 0x40
    before = file.stat()
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(JobError, match=r"Cannot read the pairs .*(checksum error|cut short)"):
        flow.persist(Job(), counts)


def test_a_failure_says_where_and_leaves_nothing(anywhere):
    failing = Job(mapper=lambda word, count: [(word, 1 / (count - 3))])

    with pytest.raises(JobError, match="index 1 of the earlier job's pairs: 3"):
        anywhere.run(COUNT, replace(failing, conf={"mapreduce.map.maxattempts": 1}), Job())

    assert anywhere.runner.leftovers() == []


def test_files_of_a_job_that_only_hands_on_are_not_dropped_quietly(flow):
    def noting(offset, line, context):
        context.create_output(f"note-{offset}").close()

    with pytest.raises(JobError, match="wrote the file note-0, which would be lost"):
        flow.run(Job(mapper=noting), Job())

    assert flow.runner.leftovers() == []


BAD_LATER_JOBS = {
    "must take 2 arguments": Job(mapper=lambda only: []),
    "mapreduce.job.reduces": Job(reducers=-1),
    "mapreduce.map.maxattempts": Job(conf={"mapreduce.map.maxattempts": "many"}),
    "mapreduce.framework.name": Job(conf={"mapreduce.framework.name": "spark"}),
    "missing.txt does not exist": Job(files=["missing.txt"]),
    "reads its MultipleInputs": Job(input_format=MultipleInputs().add("elsewhere")),
    "MultipleOutputs would write nothing": Job(output_format=MultipleOutputs(["rejects"])),
    "NullOutputFormat would write nothing": Job(output_format=NullOutputFormat),
}


@pytest.mark.parametrize(("message", "job"), BAD_LATER_JOBS.items(), ids=list(BAD_LATER_JOBS))
def test_a_bad_later_job_is_refused_before_the_first_runs(run_on_workers, message, job):
    flow = Flow(run_on_workers)

    with pytest.raises(JobError, match=message):
        flow.run(COUNT, job, Job())

    assert not list(flow.runner.directory.glob("home/history/*"))


def test_a_later_job_that_cannot_be_copied_is_refused_before_the_first_runs(run_on_workers):
    flow, numbers = Flow(run_on_workers), (number for number in range(9))

    with pytest.raises(JobError, match="cannot be sent to its workers"):
        flow.run(COUNT, Job(mapper=lambda key, value: [(key, next(numbers))]))

    assert not list(flow.runner.directory.glob("home/history/*"))


@pytest.mark.parametrize(
    ("target", "message"),
    [(".", "already exists"), ("in/out", "Cannot create output"), (None, "not set")],
)
def test_a_bad_output_is_refused_before_the_first_job_runs(flow, target, message):
    flow.target = target and flow.runner.directory / target

    with pytest.raises(JobError, match=message):
        flow.run(COUNT, Job())

    assert not list(flow.runner.directory.glob("home/history/*"))


@pytest.mark.parametrize("steps", [(), ([COUNT],), (words,)])
def test_a_pipeline_is_made_of_jobs(steps):
    with pytest.raises(JobError, match="Pipeline"):
        Pipeline(*steps)


def test_a_pipeline_may_hold_others_and_be_persisted(flow):
    twice = Pipeline(*[flow.job(mapper=swapped)] * 2)
    counts = Pipeline(flow.job(COUNT), twice).persist(flow.source, verbose=False)

    assert list(counts) == [("a", 2), ("b", 3), ("c", 1)]
    assert len(counts.counters.by_job) == 3
    assert len(flow.scratch()) == 1


STUCK = """
import pathlib, sys, threading
from mapreduce import Job, Pipeline

source, target = sys.argv[1:]

def wait(offset, line):
    pathlib.Path(source + ".started").touch()
    threading.Event().wait()

conf = {"fs.defaultFS": "file:///"}
Pipeline(Job(conf=conf), Job(mapper=wait, conf=conf), Job(conf=conf)).run(source, target)
"""


@pytest.mark.parametrize("ending", ["SIGKILL", pytest.param("SIGINT", marks=pytest.mark.slow)])
def test_an_ended_driver_leaves_nothing(flow, tmp_path, ending):
    command = [sys.executable, "-c", STUCK, flow.source, flow.target]
    environment = os.environ | {"MINIDOOP_HOME": str(tmp_path / "home")}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as driver:
        try:
            eventually((tmp_path / "in.started").exists)
            assert list(tmp_path.glob("home/scratch/*/*/pairs"))
            driver.send_signal(signal.Signals[ending])
            assert driver.wait(60) != 0
        finally:
            driver.kill()

    eventually(lambda: not flow.runner.leftovers())


@pytest.mark.slow
def test_workers_on_other_hosts_get_the_pairs_through_the_dfs(fs, workdir, dask_cluster):
    conf = dask_cluster.settings | {"mapreduce.dask.scratch.dir": f"{workdir}/shared"}
    fs.write_bytes(f"{workdir}/in", b"b a b\n")

    with replace(COUNT, conf=conf).persist(f"{workdir}/in") as counts:
        files = [s for s in fs.tree(fs.stat(f"{workdir}/shared")) if not s.is_dir]
        assert [file.replication for file in files] == [3]
        Job(mapper=swapped, conf=conf).run(counts, f"{workdir}/out")

    assert fs.read_bytes(f"{workdir}/out/part-r-00000") == b"1\ta\n2\tb\n"
    assert fs.listdir(f"{workdir}/shared") == []


@pytest.mark.slow
def test_tasks_on_datanodes_hand_their_pairs_on():
    with minidoop.LocalCluster(settings=PATIENT | {"minidoop.datanode.slots": 1}) as cluster:
        cluster.fs.write_bytes("/in", b"b a b\n")
        jobs = replace(COUNT, reducers=3), Job(mapper=swapped)
        Pipeline(*(replace(job, conf=cluster.conf) for job in jobs)).run("/in", "/out")

        assert cluster.fs.read_bytes("/out/part-r-00000") == b"1\ta\n2\tb\n"
        records = cluster.fs.glob(f"{history_directory(cluster.conf)}/*/job.json")
        used = [json.loads(cluster.fs.read_bytes(each.path))["executor"] for each in records]
        assert used == [DatanodeExecutor.name] * 2
