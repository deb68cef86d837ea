"""What a job's author can use."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
import pytest

from mapreduce import (
    Descending,
    InputFormat,
    InputSplit,
    IntWritable,
    Job,
    Mapper,
    RecordReader,
    Reducer,
    Text,
)

SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"


def emitting(*pairs):
    return lambda offset, line: pairs


def show(key, values):
    yield repr(key), repr(list(values))


def test_classes_have_setup_cleanup_settings_and_counters(run_anywhere):
    class Longest(Mapper):
        def setup(self, context):
            self.best = context.conf["longest.initial"]

        def map(self, offset, line, context):
            context.increment("Lines", "Seen")
            self.best = max(self.best, line, key=len)

        def cleanup(self, context):
            yield context.split.start, self.best

    class Numbered(Reducer):
        def setup(self, context):
            context.write("start", "line")

        def reduce(self, start, lines):
            yield start, next(lines)

    job = Job(mapper=Longest, reducer=Numbered, conf={"longest.initial": "--"})
    result = run_anywhere(job, "a\nbbb\nc\nd\n", {SPLIT_SIZE: 5})

    assert result.lines == ["start\tline", "0\tbbb", "5\t--"]
    assert result.counters["Lines", "Seen"] == 4


def test_combiner_and_mapper_write_through_one_context(run):
    def mapper(offset, line, context):
        for number in range(100_000):
            context.write(number % 2, 1)

    def total(key, counts, context):
        context.write(key, sum(counts))

    result = run(Job(mapper=mapper, combiner=total, reducer=total), "x", {"io.sort.mb": 1})
    assert result.lines == ["0\t50000", "1\t50000"]
    assert result.counters["Combine output records"] > 2


@pytest.mark.parametrize("partitioner", [None, lambda key, value, parts: key[0] % parts])
def test_secondary_sort(run, partitioner):
    job = Job(
        mapper=emitting(*(((year, heat), heat) for heat in (3, -7, 12) for year in (1902, 1901))),
        partitioner=partitioner,
        sort_key=lambda key: (key[0], Descending(key[1])),
        group_key=lambda key: key[0],
        reducer=show,
        reducers=3,
    )
    assert sorted(run(job).lines) == ["(1901, 12)\t[12, 3, -7]", "(1902, 12)\t[12, 3, -7]"]


def test_keys_that_sort_as_equal_stay_apart(run):
    job = Job(mapper=emitting(("b", 1), ("A", 2), ("B", 3)), sort_key=str.lower, reducer=show)
    assert run(job).lines == ["'A'\t[2]", "'B'\t[3]", "'b'\t[1]"]


def test_map_runner_decides_which_records_are_mapped(run):
    def every_other(records, mapper, context):
        for number, (key, value) in enumerate(records):
            if number % 2:
                yield from mapper(key, value)

    job = Job(mapper=lambda offset, line: [(line, None)], map_runner=every_other)
    assert run(job, "a\nb\nc\nd").lines == ["b", "d"]


BATCH_MAPPERS = {
    "arrays": (lambda k, v: (pc.ascii_upper(v), k), ["A\t0", "BB\t2"]),
    "one value for all": (lambda k, v: (v, 1.5), ["a\t1.5", "bb\t1.5"]),
    "numpy and a list": (lambda k, v: (np.array([7, 8], "u1"), [[1], None]), ["7\t[1]", "8"]),
    "two single values": (lambda k, v: ("max", pc.max(k)), ["max\t2"]),
    "yielded": (lambda k, v: ((v[:n], None) for n in (0, 1, 2)), ["a", "a", "bb"]),
}


@pytest.mark.parametrize(("mapper", "lines"), BATCH_MAPPERS.values(), ids=BATCH_MAPPERS)
def test_batch_mapper(run, mapper, lines):
    assert run(Job(batch_mapper=mapper), "a\nbb\n").lines == lines


def test_own_input_format(run_anywhere):
    @dataclass
    class Span(InputSplit):
        start: int = 0
        length: int = 0

    class Squares(InputFormat):
        def splits(self, conf):
            return [Span(0, 2), Span(2, 1)]

        def record_reader(self, split, context):
            class Reader(RecordReader):
                def records(self):
                    return ((n, n * n) for n in range(split.start, split.start + split.length))

            return Reader()

    assert run_anywhere(Job(input_format=Squares)).lines == ["0\t0", "1\t1", "2\t4"]


def test_values_keep_their_exact_types(run_anywhere):
    @dataclass
    class Reading:
        heat: float

    values = [1, 2.5, True, "a", b"a", None, 2**70, (1, "x"), [1], {"k": {2}}, Reading(1.0)]

    def reducer(key, received):
        received = list(received)
        yield received == values * 2, list(map(type, received)) == list(map(type, values)) * 2

    job = Job(mapper=emitting(*(("key", value) for value in values)), reducer=reducer)
    assert run_anywhere(job, "aaa\nb", {SPLIT_SIZE: 3}).lines == ["true\ttrue"]


def test_a_pair_is_captured_when_it_is_emitted(run):
    def mapper(offset, line):
        seen = []
        for number in range(3):
            seen.append(number)
            yield "list", seen
            yield "nested", (seen,)

    assert run(Job(mapper=mapper, reducer=show)).lines == [
        "'list'\t[[0], [0, 1], [0, 1, 2]]",
        "'nested'\t[([0],), ([0, 1],), ([0, 1, 2],)]",
    ]


def test_zeros_are_one_key_and_so_are_nans(run):
    nan = float("nan")
    job = Job(mapper=emitting((nan, 1), (0.0, 2), (-nan, 3), (-0.0, 4), (-1.0, 5)), reducer=show)
    assert run(job).lines == ["-1.0\t[5]", "0.0\t[2, 4]", "nan\t[1, 3]"]


def test_bytes_that_are_not_utf8_pass_through_user_code(run):
    data = "茶\n米\n".encode("gbk") + b"\xff\0\x0c\n"
    job = Job(mapper=lambda offset, line: [(line, None)], reducer=lambda k, v: [(None, k)])
    assert run(job, data).parts == [data]


def test_composite_output_is_printed_field_by_field(run):
    job = Job(mapper=emitting((("a", 1), (1e10, True)), (("b", None), [1, "x"])), reducers=0)
    assert run(job, settings={"mapred.textoutputformat.separator": ","}).lines == [
        "a,1,1.0E10,true",
        "b,(null),[1, 'x']",
    ]


def test_declared_types_set_map_output_bytes(run):
    job = Job(mapper=emitting(("ab", 1)), map_output_types=(Text, IntWritable))
    assert run(job).counters["Map output bytes"] == 3 + 4


def test_partitions_do_not_depend_on_pythons_hash_seed(run_on_workers, monkeypatch):
    job = Job(mapper=emitting(*(((f"é{n}", n), None) for n in range(20))), reducers=3)
    outputs = []
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        outputs.append(run_on_workers(job).parts)
    assert outputs[0] == outputs[1]
    assert all(outputs[0])


def test_log_has_hadoops_shape(run, capsys):
    run(Job(), verbose=True)
    log = capsys.readouterr().err
    for line in (
        "Total input files to process : 1",
        "number of splits:1",
        r"Running job: job_\d+_\d{4}",
        " map 100% reduce 100%",
        r"Counters: \d+\n\tFile System Counters",
    ):
        assert re.search(rf"(?m)^[\d-]+ [\d:,]+ INFO [\w.]+: {line}$", log), line
    assert "\tFile Input Format Counters \n\t\tBytes Read=2\n" in log


def test_threads_may_write_while_the_mapper_yields_and_the_combiner_runs(run):
    pairs = [(f"{number:0200}", number) for number in range(5000)]

    def mapper(offset, line, context):
        with ThreadPoolExecutor() as pool:
            for _ in range(3):
                pool.submit(lambda: [context.write(*pair) for pair in pairs])
            yield from pairs

    def total(key, values, context):
        context.write(key, sum(values))

    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        job = Job(mapper=mapper, combiner=total, reducer=total)
        settings = {"mapreduce.task.io.sort.mb": 1, "mapreduce.map.maxattempts": 1}
        result = run(job, settings=settings)
    finally:
        sys.setswitchinterval(interval_s)
    assert result.lines == [f"{key}\t{4 * number}" for key, number in pairs]
