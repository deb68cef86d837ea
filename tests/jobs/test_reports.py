"""What a job tells of itself, while it runs and when it fails."""

import io
import json
import linecache
import os
import pdb
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from mapreduce import Job, JobError
from mapreduce.counters import FRAMEWORK, MAX_SAMPLED
from mapreduce.history import attempt_counters
from tests.jobs.test_bad_records import ONCE, SKIP, streaming, yields_first
from tests.jobs.test_failures import history
from tests.waiting import eventually


def running(context):
    """Return the job's history and this attempt's, once it has its counters and its log."""
    directory = Path(context.conf["minidoop.home"], "history", context.conf["mapreduce.job.id"])
    if (directory / "job.json").exists():
        job = json.loads((directory / "job.json").read_text())
        attempt = job["attempts"][-1]
        counted = attempt_counters(job, attempt).get("Test") == {"Calls": 3}
        if attempt["id"] == context.attempt_id and counted and attempt["has_log"]:
            return attempt["progress"], (directory / "logs" / attempt["id"]).read_text()
    return None


def test_a_running_task_shows_its_log_counters_and_progress(run_anywhere):
    def look_at_the_third(key, value, context):
        context.increment("Test", "Calls")
        if key == 4:
            print("halfway")
            progress, log = eventually(lambda: running(context))
            value = [*([value] if context.is_map else value), round(progress, 1), log]
        yield key, value if context.is_map or key == 4 else None

    job = Job(mapper=look_at_the_third, reducer=look_at_the_third)
    line = run_anywhere(job, "a\nb\nc\nd\ne\n").lines[2]
    assert line == "4\t[['c', 0.4, 'halfway\\n'], 0.4, 'halfway\\n']"


def test_a_streaming_task_is_as_far_as_its_program_has_read(run_on_workers, tmp_path):
    def progress():
        with suppress(ValueError):  # there is no history yet
            return history(run_on_workers)["attempts"][0]["progress"]

    os.mkfifo(gate := tmp_path / "gate")
    job = streaming(f"sh -c 'read first; read nothing <{gate}; cat'")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(run_on_workers, job, "a\nb\nc\nd\n", {"mapreduce.job.maps": 1})
        try:
            share = eventually(progress)
        finally:
            gate.write_text("\n")
    assert 0.2 < share <= 0.25
    assert result.result().lines == ["b\t", "c\t", "d\t"]


def test_a_traceback_shows_lines_that_only_the_driver_has(run_on_workers, monkeypatch):
    source, cell = "def mapper(offset, line):\n    yield int(line), 1\n", {"__name__": "__main__"}
    monkeypatch.setitem(linecache.cache, "/cell/1.py", (0, None, source.splitlines(True), ""))
    exec(compile(source, "/cell/1.py", "exec"), cell)
    with pytest.raises(JobError, match=r"line 2, in mapper\n    yield int\(line\), 1\nValueError"):
        run_on_workers(Job(mapper=cell["mapper"]))


def test_the_history_describes_each_attempt(run_anywhere):
    counters = run_anywhere(Job(mapper=lambda _, line: [(line, 1)]), "a\nb\n").counters
    job = history(run_anywhere)
    mapped, reduced = job["attempts"]
    split = {"path": f"file:{run_anywhere.input}", "start": 0, "length": 4, "hosts": []}
    assert mapped["split"] == split
    assert (mapped["input_bytes"], reduced["output_bytes"]) == (4, 8)
    assert mapped["output_bytes"] == reduced["input_bytes"] == counters["Reduce shuffle bytes"]
    assert mapped["cpu_ms"] + reduced["cpu_ms"] == counters["CPU time spent (ms)"]
    assert attempt_counters(job, mapped)[FRAMEWORK]["Map input records"] == 2
    assert job["nodes"][mapped["node"]]["slots"] == job["slots"]
    times = [
        each[f"{name}_ms"]
        for each in (mapped, reduced)
        for name in ("started", "working", "finished")
    ]
    times = [job["submitted_ms"], *times, job["finished_ms"]]
    assert times == sorted(times)


def test_an_attempt_with_many_counters_records_the_built_in_ones_first(run_in_driver):
    def mapper(offset, line, context):
        for number in range(1000):
            context.increment("Test", number)

    run_in_driver(Job(mapper=mapper, reducers=0))
    job = history(run_in_driver)
    assert len(job["attempts"][0]["counters"]) == MAX_SAMPLED
    assert "CPU time spent (ms)" in attempt_counters(job, job["attempts"][0])[FRAMEWORK]
    assert len(job["counters"]["Test"]) == 1000


def test_the_last_exception_and_the_record_come_first(run_in_driver):
    def mapper(offset, line):
        try:
            yield int(line), 1
        except ValueError:
            yield {}[line], 1

    with pytest.raises(JobError) as raised:
        run_in_driver(Job(mapper=mapper), "1\nx\n")
    record = f"While mapping the record at offset 2 of file:{run_in_driver.input}: 'x'"
    assert str(raised.value).splitlines()[1:3] == ["KeyError: 'x'", record]
    assert "ValueError: invalid literal" in str(raised.value)
    assert raised.value._render_traceback_() == [f"JobFailedError: {raised.value}"]
    job = history(run_in_driver)
    for entry in job, *job["attempts"]:
        assert (entry["cause"], entry["record"]) == ("KeyError: 'x'", record)


def test_a_chained_traceback_has_only_the_users_frames(run_in_driver):
    with pytest.raises(JobError, match="StopIteration") as raised:
        run_in_driver(Job(mapper=lambda offset, line: next(iter([]))))
    assert set(re.findall(r'File "(.+?)"', str(raised.value))) == {__file__}


def test_a_mapper_that_exits_is_told_its_record(run_on_workers):
    with pytest.raises(JobError, match=r"SystemExit: 3\nWhile mapping the record at offset 0"):
        run_on_workers(Job(mapper=lambda offset, line: sys.exit(3), conf=ONCE))


class KernelStream(io.StringIO):
    __module__ = "ipykernel.iostream"


class Output(list):
    """What a notebook has shown in one place, in turn."""

    def update(self, forms, *, raw):
        assert raw
        self.append(forms)


@pytest.mark.parametrize(("data", "outcome"), [("1\nx\n", "succeeded"), ("x\n", "failed")])
def test_a_notebook_gets_one_bar_and_the_warnings(run_in_driver, monkeypatch, data, outcome):
    def display(forms, *, raw, display_id):
        assert raw and display_id
        outputs.append(Output([forms]))
        return outputs[-1]

    outputs, stderr = [], KernelStream()
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr("sys.stderr", stderr)
    with suppress(JobError):
        run_in_driver(Job("<i>", mapper=yields_first, conf=SKIP), data, verbose=True)
    ((first, *_, last),) = outputs
    assert '<progress max="100" value="0"></progress> <b>&lt;i&gt;</b>' in first["text/html"]
    assert 'value="100"' in last["text/html"]
    assert last["text/plain"] == f"<i> ({history(run_in_driver)['id']}): {outcome}"
    assert "INFO" not in stderr.getvalue()
    assert ("Skipped 1 bad record" in stderr.getvalue()) == (outcome == "succeeded")


def stops(offset, line):
    try:
        breakpoint()
    except Exception:
        yield "swallowed", 1


def starts_pdb(offset, line):
    pdb.Pdb().set_trace()
    yield line, 1


@pytest.mark.parametrize("mapper", [stops, starts_pdb])
def test_a_worker_says_how_to_get_a_debugger(run_on_cluster, mapper, monkeypatch):
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
    lenient = {"mapreduce.map.skip.maxrecords": 1, "mapreduce.map.failures.maxpercent": 100}
    with pytest.raises(JobError, match=r"failed once.\n.*job\.apply\(pairs\).*ubertask") as raised:
        run_on_cluster(Job(mapper=mapper, conf=lenient))
    assert f"in {mapper.__name__}" in str(raised.value)


def test_a_breakpoint_works_in_the_driver(run_in_driver, monkeypatch):
    calls = []
    monkeypatch.setattr("sys.breakpointhook", lambda: calls.append("debugger"))
    run_in_driver(Job(mapper=stops))
    assert calls == ["debugger"]
