"""A job that cannot work gives one clear error and leaves nothing behind."""

import subprocess
import sys
import threading

import pytest

from mapreduce import IntWritable, Job, JobError

SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"


def emitting(*pairs):
    return lambda offset, line: pairs


def stop(offset, line):
    next(iter(()))


CASES = {
    "int and float keys": (Job(mapper=emitting((1, 1), (1.0, 1))), "int and float"),
    "int and bool keys": (Job(mapper=emitting((1, 1), (True, 1))), "int and bool"),
    "keys that differ between maps": (
        Job(mapper=lambda at, line: [(at or "a", 1)], conf={SPLIT_SIZE: 1}),
        "str and int",
    ),
    "fields of two types": (Job(mapper=emitting((("a", 1), 1), (("a", 0.5), 1))), "int and float"),
    "a dict as key": (Job(mapper=emitting(({}, 1))), "A dict cannot be a key"),
    "a huge key": (Job(mapper=emitting((2**64, 1))), "beyond 64 bits"),
    "a value that cannot be stored": (
        Job(mapper=lambda at, line: [(1, threading.Lock())]),
        "A lock cannot be a key or value",
    ),
    "a string for a pair": (Job(mapper=emitting("ab")), "Expected a .key, value. pair"),
    "three things": (Job(mapper=emitting((1, 2, 3))), r"got \(1, 2, 3\)"),
    "StopIteration": (Job(mapper=stop), "StopIteration"),
    "exit": (Job(mapper=lambda at, line: exit(0)), "SystemExit"),
    "wrong arguments": (Job(mapper=lambda line: []), "must take 2 arguments"),
    "bad partition": (
        Job(partitioner=lambda key, value, parts: parts, reducers=2),
        r"Illegal partition for 0 \(2\)",
    ),
    "too wide": (
        Job(mapper=emitting((1, 2**31)), map_output_types=(None, IntWritable)),
        "2147483648 does not fit in IntWritable",
    ),
    "uneven batch": (Job(batch_mapper=lambda k, v: (k, v[:1])), "2 keys but 1 values"),
    "bad number": (Job(conf={"mapred.reduce.tasks": "two"}), "'two' for mapreduce.job.reduces"),
    "negative": (Job(reducers=-1), "at least 0"),
    "bad size": (Job(conf={SPLIT_SIZE: "big"}), "expected a size"),
    "bad class": (Job(conf={"mapreduce.job.inputformat.class": "org.x.Y"}), "no such InputFormat"),
    "bad framework": (Job(conf={"mapreduce.framework.name": "tez"}), "'tez'"),
    "missing side file": (Job(files=["/no/such"]), "file:/no/such does not exist"),
}


@pytest.mark.parametrize(("job", "message"), CASES.values(), ids=CASES)
def test_error_names_the_cause(run_in_driver, job, message):
    with pytest.raises(JobError, match=message):
        run_in_driver(job, "a\nb\n")
    assert run_in_driver.leftovers() == []


def test_mapper_exception_shows_its_traceback_and_record(run_anywhere, capsys):
    def divide(offset, line):
        yield line, 1 // int(line)

    with pytest.raises(JobError) as failure:
        run_anywhere(Job(mapper=divide), "8\n0\n2\n", verbose=True)

    message = str(failure.value)
    assert "failed 4 times" in message
    assert "yield line, 1 // int(line)" in message
    assert "ZeroDivisionError" in message
    assert f"offset 2 of file:{run_anywhere.input}: '0'" in message
    assert message.count('File "') == 1
    assert "Traceback" not in capsys.readouterr().err
    assert run_anywhere.leftovers() == []


@pytest.mark.parametrize("role", ["combiner", "reducer"])
def test_reducer_exception_names_its_key(run_in_driver, role):
    def picky(key, values):
        yield key, {0: "fine"}[key]

    with pytest.raises(JobError, match=f"KeyError: 2\nWhile running the {role} on the key 2"):
        run_in_driver(Job(**{role: picky}), "a\nb\nc\n")


def test_job_that_cannot_be_pickled_says_what_to_do(run_on_workers):
    numbers = (number for number in range(9))
    with pytest.raises(JobError, match=r"cannot be sent to its workers.*setup method"):
        run_on_workers(Job(mapper=lambda at, line: [(line, next(numbers))]))


def test_missing_input_and_existing_output_are_refused(run_in_driver, tmp_path):
    job = Job(conf=run_in_driver.settings)
    with pytest.raises(JobError, match=f"Input path does not exist: file:{tmp_path}/nope"):
        job.run(tmp_path / "nope", tmp_path / "out", verbose=False)
    assert run_in_driver.leftovers() == []

    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/keep").write_text("a\n")
    with pytest.raises(JobError, match=r"Output directory file:.*taken already exists"):
        job.run(tmp_path / "taken", tmp_path / "taken", verbose=False)
    assert [path.read_text() for path in (tmp_path / "taken").iterdir()] == ["a\n"]


def test_an_output_beneath_a_file_is_named_in_the_refusal(run_in_driver, tmp_path):
    (source := tmp_path / "in").write_text("a\n")
    with pytest.raises(JobError, match=f"output directory file:{source}/out: Not a directory$"):
        Job(conf=run_in_driver.settings).run(source, source / "out", verbose=False)


def test_a_script_that_python_runs_ends_with_the_message_alone(tmp_path):
    script = "import mapreduce, sys; mapreduce.Job().run(*sys.argv[1:])"
    command = [sys.executable, "-c", script, f"file:{tmp_path}/in", f"file:{tmp_path}/out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, f"Input path does not exist: {command[3]}\n")


def test_values_that_are_read_too_late_are_not_silently_missing(run_in_driver):
    class Hoarder:
        def setup(self):
            self.kept = {}

        def reduce(self, key, values):
            self.kept[key] = values

        def cleanup(self):
            return ((key, len(list(values))) for key, values in self.kept.items())

    with pytest.raises(JobError, match="values of 2 were read after the call"):
        run_in_driver(Job(reducer=Hoarder), "a\nb\n")
