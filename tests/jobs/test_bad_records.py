"""A job that is told to skip bad records gives what it would give for the good ones alone."""

import re

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import (
    FixedLengthInputFormat,
    Job,
    JobError,
    JsonLinesInputFormat,
    Mapper,
    MultipleOutputs,
    TextOutputFormat,
)
from mapreduce.inheritance.rebuilding import Missing
from mapreduce.streaming import skipping
from mapreduce.streaming.job import StreamJob
from minidoop.config import Configuration, SettingError
from tests.jobs.test_failures import history, logs

SKIP = {"mapreduce.map.skip.maxrecords": 1}
SKIP_GROUPS = {"mapreduce.reduce.skip.maxgroups": 1}
ONCE = {"mapreduce.map.maxattempts": 1, "mapreduce.reduce.maxattempts": 1}
SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"
DATA = "1\nx\n20\n\ny\n300\n"


def total(key, values):
    yield key, sum(values)


def yields_first(offset, line, context):
    context.increment("Test", "Lines")
    yield "lines", 1
    yield "sum", int(line)


def writes_first(offset, line, context):
    context.increment("Test", "Lines")
    context.write("lines", 1)
    context.write("sum", int(line))


class Summing(Mapper):
    def setup(self, context):
        self.sum = 0

    def map(self, offset, line, context):
        context.increment("Test", "Lines")
        yield "lines", 1
        self.sum += int(line)

    def cleanup(self, context):
        context.write("sum", self.sum)


def batch_function(offsets, lines, context):
    context.increment("Test", "Lines", len(lines))
    yield "lines", len(lines)
    yield "sum", pc.cast(lines, pa.int64())


class BatchCounting(Mapper):
    def setup(self, context):
        self.lines = 0

    def map(self, offsets, lines, context):
        self.lines += len(lines)
        context.increment("Test", "Lines", len(lines))
        return "sum", pc.cast(lines, pa.int64())

    def cleanup(self, context):
        return ("lines", self.lines) if self.lines else None


def reads_ahead(records, call, context):
    for record in list(records):
        yield from call(*record)


MAPPERS = {
    "yield": {"mapper": yields_first},
    "write": {"mapper": writes_first},
    "class": {"mapper": Summing},
    "runner": {"mapper": yields_first, "map_runner": reads_ahead},
    "batch": {"batch_mapper": batch_function},
    "batch class": {"batch_mapper": BatchCounting},
}


@pytest.mark.parametrize("mapper", MAPPERS.values(), ids=MAPPERS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["1", "20", "x", ""]), max_size=12), st.integers(8, 40))
def test_a_skipped_record_leaves_no_trace(run, mapper, lines, split_size):
    lines = [*lines, "7"]
    good = [int(line) for line in lines if line.isdigit()]
    job = Job(**mapper, combiner=total, reducer=total, conf=SKIP | {SPLIT_SIZE: split_size})
    result = run(job, "\n".join(lines))
    assert result.lines == [f"lines\t{len(good)}", f"sum\t{sum(good)}"]
    assert result.counters["Test", "Lines"] == result.counters["Map input records"] == len(good)
    assert result.counters["Map skipped records"] == len(lines) - len(good)


def test_says_where_the_bad_records_are(run_anywhere, capsys):
    job = Job(mapper=yields_first, reducer=total, conf={"mapred.skip.map.max.skip.records": 1})
    result = run_anywhere(job, DATA, {SPLIT_SIZE: 7}, verbose=True)
    assert result.lines == ["lines\t3", "sum\t321"]
    cause = "ValueError: invalid literal for int() with base 10:"
    places = [
        f"offset {offset} of file:{run_anywhere.input}: {cause} {line!r}"
        for offset, line in [(2, "x"), (7, ""), (8, "y")]
    ]
    assert history(run_anywhere)["skipped"] == places
    assert "\n\t".join(["Skipped 3 bad records:", *places]) in capsys.readouterr().err
    logged = b"".join(logs(run_anywhere)).decode().splitlines()
    assert sorted(logged) == [f"Skipped {place}" for place in places]


@pytest.mark.parametrize("mapper", MAPPERS.values(), ids=MAPPERS)
def test_the_default_is_to_fail(run, mapper):
    with pytest.raises(JobError, match="map task 0 failed once"):
        run(Job(**mapper, conf=ONCE), DATA)


def test_a_job_with_no_good_record_fails(run_in_driver):
    with pytest.raises(JobError, match=r"every record is bad.\n\toffset 0 .* AttributeError"):
        run_in_driver(Job(mapper=lambda key, line: line.typo, conf=SKIP), DATA)
    assert not run_in_driver.leftovers()


def test_held_values_are_as_they_were_when_yielded(run):
    def mapper(offset, line):
        seen = []
        for letter in line:
            seen.append(letter)
            yield None, seen

    assert run(Job(mapper=mapper, reducers=0, conf=SKIP), "ab").lines == ["['a']", "['a', 'b']"]


def test_a_skipped_record_reaches_no_named_output(run):
    outputs = MultipleOutputs(["seen"])

    def mapper(offset, line, context):
        outputs.write(context, "seen", line, None)
        int(line)

    result = run(Job(mapper=mapper, reducers=0, output_format=outputs, conf=SKIP), DATA)
    assert result.files["seen-m-00000"] == b"1\n20\n300\n"


def on_x(error, cause=None):
    def mapper(offset, line):
        if "x" in str(line):
            raise error from cause

    return mapper


class FailingOutput(TextOutputFormat):
    def lines(self, batch, conf):
        raise ValueError("trouble")


def writes_many(offset, line, context):
    for _ in range(100):
        context.write("key", 1)


def failing_combiner(key, values):
    raise ValueError("trouble")


NOT_THE_RECORD = {
    "disk": Job(mapper=on_x(OSError(28, "trouble"))),
    "network, wrapped": Job(mapper=on_x(RuntimeError("trouble"), ConnectionResetError())),
    "in a group": Job(mapper=on_x(ExceptionGroup("trouble", [ValueError(), TimeoutError()]))),
    "misspelled name": Job(mapper=on_x(NameError("trouble"))),
    "setting": Job(mapper=on_x(SettingError("trouble"))),
    "memory": Job(batch_mapper=on_x(MemoryError("trouble"))),
    "writer": Job(mapper=writes_many, reducers=0, output_format=FailingOutput),
    "batch writer": Job(batch_mapper=lambda *pair: pair, reducers=0, output_format=FailingOutput),
    "reducer's writer": Job(reducer=writes_many, output_format=FailingOutput),
    "combiner": Job(mapper=writes_many, combiner=failing_combiner),
}


@pytest.mark.parametrize("job", NOT_THE_RECORD.values(), ids=NOT_THE_RECORD)
def test_other_trouble_is_not_taken_for_a_bad_record(run, job):
    with pytest.raises(JobError, match=r"task 0 failed once.\n.*trouble"):
        run(job, DATA, SKIP | SKIP_GROUPS | ONCE)


def test_an_error_that_the_caller_is_handling_does_not_stop_the_skipping():
    try:
        raise FileNotFoundError("the cache")
    except OSError:
        pairs = Job(mapper=yields_first, conf=SKIP).apply([(0, "x"), (2, "1")])
    assert pairs == [("lines", 1), ("sum", 1)]


def test_a_batch_result_of_the_wrong_shape_blames_no_record(run):
    job = Job(batch_mapper=lambda offsets, lines: (offsets, lines.filter(pc.utf8_is_digit(lines))))
    with pytest.raises(JobError, match="gave 6 keys but 3 values"):
        run(job, DATA, SKIP | ONCE)


def test_an_object_that_did_not_reach_the_task_blames_no_record(run):
    absent = Missing("it cannot be sent")
    with pytest.raises(JobError, match="it cannot be sent"):
        run(Job(mapper=lambda _, line: absent() if line == "x" else None), DATA, SKIP | ONCE)


def test_values_that_are_read_too_late_blame_no_group(run):
    class Late:
        earlier = ()

        def reduce(self, key, values):
            earlier, self.earlier = self.earlier, values
            yield key, len(list(earlier))

    job = Job(mapper=lambda _, line: [(line[0], line)], reducer=Late)
    with pytest.raises(JobError, match="were read after the call"):
        run(job, ("a" * 1000 + "\n") * 3000 + "b\n", SKIP_GROUPS | ONCE)


JSON = b'{"n": 1}\n{"n": \n\n[2]\n{"n": 30}\n\xff\n'
READERS = {  # name: (job, more bad input, the offsets of the bad lines)
    "plain": (Job(mapper=lambda _, row: [(None, row["n"])]), b"", [9, 17, 31]),
    "batch": (Job(batch_mapper=lambda _, rows: (None, rows.field("n"))), b"", [9, 17, 31]),
    "schema": (
        Job(
            mapper=lambda _, row: [(None, row["n"])],
            input_format=JsonLinesInputFormat(pa.schema({"n": pa.int8()})),
        ),
        b'{"n": 999}\n',
        [9, 17, 31, 33],
    ),
}


@pytest.mark.parametrize(("job", "more", "offsets"), READERS.values(), ids=READERS)
@pytest.mark.parametrize("split_size", [10, 1000])
def test_bad_json_lines_are_skipped(run_in_driver, job, more, offsets, split_size):
    job.input_format = job.input_format or JsonLinesInputFormat
    result = run_in_driver(job, JSON + more, SKIP | {SPLIT_SIZE: split_size})
    assert result.lines == ["1", "30"]
    assert result.counters["Map skipped records"] == len(offsets)
    places = history(run_in_driver)["skipped"]
    assert sorted(int(re.search(r"offset (\d+)", place)[1]) for place in places) == offsets


def test_a_partial_record_at_the_end_is_skipped(run):
    result = run(Job(input_format=FixedLengthInputFormat(2), conf=SKIP), b"aabbc")
    assert result.lines == ["0\t61 61", "2\t62 62"]
    assert result.counters["Map skipped records"] == 1


def test_a_reducer_skips_whole_groups(run_anywhere):
    def reducer(key, values):
        for value in values:
            yield key, 6 // int(value)

    job = Job(mapper=lambda _, line: [line.split()], reducer=reducer, conf=SKIP_GROUPS)
    result = run_anywhere(job, "a 1\nb 2\nb 0\nb 3\nc 6\nd 0\nd 1\n")
    assert result.lines == ["a\t6", "c\t1"]
    names = "skipped groups", "skipped records", "input groups", "input records"
    assert [result.counters[f"Reduce {name}"] for name in names] == [2, 5, 2, 2]
    assert history(run_anywhere)["skipped"][0].startswith("the key 'b': ZeroDivisionError")


def streaming(command, **conf):
    return StreamJob(Configuration.load(conf), command, reducer="NONE").job()


SUMS = """awk '{print} /[^0-9]/ {print "no number" > "/dev/stderr"; exit 3} END {print NR}'"""


def test_a_streaming_mapper_sees_only_the_records_that_it_gets_through(run_in_driver):
    result = run_in_driver(streaming(SUMS), "5\nx\n6\ny\n", SKIP | {"mapreduce.job.maps": 1})
    assert result.lines == ["5\t", "6\t", "2\t"]
    assert result.counters["Map skipped records"] == 2
    place = f"offset 2 of file:{run_in_driver.input}: the mapper failed with code 3. no number"
    assert history(run_in_driver)["skipped"][0] == place


def test_a_program_that_fails_without_input_blames_no_record(run_in_driver):
    with pytest.raises(JobError, match="subprocess failed with code 1"):
        run_in_driver(streaming("false"), DATA, SKIP | ONCE)


def test_a_program_that_fails_on_everything_is_not_tried_on_everything(run_in_driver, monkeypatch):
    monkeypatch.setattr(skipping, "MAX_BAD_IN_A_ROW", 2)
    job = streaming(SUMS)
    job.conf["mapreduce.job.ubertask.enable"] = True
    with pytest.raises(JobError, match="More than 2 records in a row are bad"):
        run_in_driver(job, "x\n" * 1000, SKIP | ONCE)


FOUR_MAPS = ONCE | {SPLIT_SIZE: 4}


@pytest.mark.parametrize("reducers", [0, 1])
def test_a_job_goes_on_without_a_share_of_its_maps(run_anywhere, reducers):
    job = Job(mapper=lambda _, line: [(int(line), None)], reducers=reducers, conf=FOUR_MAPS)
    result = run_anywhere(job, "111\n222\n333\nxxx\n", {"mapreduce.map.failures.maxpercent": 25})
    assert result.lines == ["111", "222", "333"]
    assert (result.counters["Failed map tasks"], result.counters["Map input records"]) == (1, 3)
    (given_up,) = history(run_anywhere)["given_up"]
    assert f"{run_anywhere.input}:8+4): ValueError: invalid literal" in given_up


def test_too_many_failed_maps_fail_the_job(run_in_driver):
    job = Job(mapper=lambda _, line: [(int(line), None)], conf=FOUR_MAPS)
    with pytest.raises(JobError, match="failed once"):
        run_in_driver(job, "111\n222\n333\nxxx\n", {"mapred.max.map.failures.percent": 24})
    assert not run_in_driver.leftovers()


def test_a_job_goes_on_without_a_share_of_its_reducers(run):
    job = Job(
        mapper=lambda _, line: [(int(line), None)],
        reducer=lambda key, _: [(6 // key, None)],
        reducers=2,
        conf=ONCE | {"mapreduce.reduce.failures.maxpercent": 50},
    )
    assert run(job, "0\n1\n2\n3\n").files == {"_SUCCESS": b"", "part-r-00001": b"6\n2\n"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mapreduce.map.failures.maxpercent", 101),
        ("mapreduce.map.skip.maxrecords", "many"),
        ("mapreduce.reduce.skip.maxgroups", -1),
    ],
)
def test_a_bad_setting_is_refused_at_once(run, name, value):
    with pytest.raises(JobError, match=f"^Bad value '{value}' for {name}"):
        run(Job(conf={name: value}))
