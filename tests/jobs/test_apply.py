"""Running a job on pairs in memory."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import Descending, Job, JobError, Mapper, MultipleOutputs, Pipeline, Sum
from tests.jobs.test_pipelines import COUNT, swapped, total, words

LINES = [(0, "b a b"), (6, "c b a")]


def split_words(offsets, lines):
    return pc.split_pattern(lines, " ").flatten(), 1


def positions(offset, line):
    return (((word, place), place) for place, word in enumerate(line.split()))


JOBS = [
    Job(),
    Job(mapper=words, reducer=Sum, total_order=True, reducers=2),
    Job(mapper=words, reducers=0),
    Job(mapper=words, combiner=total, reducer=total, reducers=3),
    Job(batch_mapper=split_words, reducer=total, sort_key=Descending),
    Job(mapper=words, partitioner=lambda word, one, reducers: word < "b", reducers=2),
    Job(
        mapper=positions,
        group_key=lambda key: key[0],
        reducer=lambda key, places: [(key, list(places))],
        reducers=2,
    ),
]


@settings(max_examples=30)
@given(st.sampled_from(JOBS), st.lists(st.text("abc ", max_size=9), max_size=6))
def test_it_gives_what_a_run_gives(run_in_driver, job, lines):
    source = run_in_driver.directory / "in"
    source.write_text("".join(f"{line}\n" for line in lines))
    given = Job(reducers=0, conf=run_in_driver.settings).persist(source, verbose=False)
    expected = replace(job, conf=run_in_driver.settings).persist(source, verbose=False)

    result = job.apply(given)

    assert result == list(expected)
    for name in "Map input records", "Combine output records", "Reduce input groups":
        assert result.counters[name] == expected.counters[name]


def test_it_needs_no_cluster_and_leaves_no_files(minidoop_home):
    before = sorted(Path(minidoop_home).rglob("*"))

    assert COUNT.apply(iter(LINES)) == [("a", 2), ("b", 3), ("c", 1)]
    assert sorted(Path(minidoop_home).rglob("*")) == before


def test_the_context_works():
    outputs = MultipleOutputs(["rejects"])

    class Scaled(Mapper):
        def setup(self, context):
            self.factor = context.conf.get_int("factor")

        def map(self, key, value, context):
            context.increment("Pairs", "Seen")
            context.write(key, value * self.factor)
            outputs.write(context, "rejects", key, value)

    result = Job(mapper=Scaled, output_format=outputs, conf={"factor": 3}).apply([("x", 2)])

    assert (result, result.counters["Pairs", "Seen"]) == ([("x", 6)], 1)


def test_side_files_are_in_the_current_directory(tmp_path):
    (tmp_path / "table").write_text("found")
    job = Job(mapper=lambda k, v: [(k, Path(v).read_text())], files=[f"{tmp_path}/table#link"])
    before = os.getcwd()

    assert job.apply([(1, "link")]) == [(1, "found")]
    assert os.getcwd() == before


@pytest.mark.parametrize("role", ["mapper", "batch_mapper", "combiner", "reducer"])
@pytest.mark.parametrize("kind", [ValueError, FileNotFoundError, AssertionError])
def test_an_exception_arrives_as_itself(role, kind):
    error, calls = kind("mine"), []

    def failing(key, value):
        calls.append(key)
        raise error.with_traceback(None)

    job = Job(**{role: failing})
    for runnable in job, Pipeline(Job(), job):
        with pytest.raises(kind) as caught:
            runnable.apply(LINES)

        assert caught.value is error
        assert caught.traceback[-1].name == "failing"
        assert len(caught.traceback) <= 4
    assert len(calls) == 2


def test_a_bad_job_is_refused():
    with pytest.raises(JobError, match=r"mapreduce\.job\.reduces"):
        Job(reducers=-1).apply(LINES)


def test_a_pipeline_is_applied():
    result = Pipeline(COUNT, Job(mapper=swapped)).apply(LINES)

    assert result == [(1, "c"), (2, "a"), (3, "b")]
    assert [each["Map input records"] for each in result.counters.by_job] == [2, 3]


DEBUGGED = """
from mapreduce import Job

def mapper(key, value):
    breakpoint()
    yield key, value

print(Job(mapper=mapper).apply([(1, "secret")]))
"""


def test_a_breakpoint_stops_in_the_mapper():
    command = [sys.executable, "-c", DEBUGGED]
    done = subprocess.run(command, input="p value.upper()\nc\n", capture_output=True, text=True)

    assert "'SECRET'" in done.stdout
    assert "[(1, 'secret')]" in done.stdout


def test_a_job_that_skips_every_record_fails_as_it_would_on_files():
    job = Job(mapper=lambda _, line: [(int(line), 1)], conf={"mapreduce.map.skip.maxrecords": 1})
    with pytest.raises(JobError, match=r"every record is bad.\n\tindex 0 of the given pairs"):
        job.apply([(0, "x")])


def test_a_counter_that_never_counted_is_zero():
    counters = COUNT.apply(LINES).counters

    assert counters["Words", "Odd"] == 0
    assert ("Words", "Odd") not in counters
    assert counters.get(("Words", "Odd"), 5) == 5
    with pytest.raises(KeyError):
        counters["Odd"]
