"""Jobs survive what can be survived, and otherwise leave nothing."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mapreduce import Job, JobError
from mapreduce.driver.executors.task_log import MAX_LOG_BYTES
from mapreduce.scheduling import scheduler
from minidoop.filesystem.local import LocalFileSystem
from tests.waiting import eventually

THREE_SPLITS = {"mapreduce.input.fileinputformat.split.maxsize": 4}
DATA = "aaaa\nbbb\ncc\n"
CLEAN = ["0\taaaa", "5\tbbb", "9\tcc"]


def misbehaving_once(action):
    def mapper(offset, line, context):
        context.increment("Test", "Lines")
        yield offset, line
        if line == "bbb" and context.attempt_id.endswith("_0"):
            print("last words")
            action()

    return mapper


def history(runner):
    (path,) = runner.directory.glob("home/history/*/job.json")
    return json.loads(path.read_text())


def errors(runner):
    return [attempt["error"] for attempt in history(runner)["attempts"] if attempt["error"]]


def logs(runner):
    return [path.read_bytes() for path in runner.directory.glob("home/history/*/logs/*")]


MISHAPS = {
    "exception": (lambda: 1 / 0, "ZeroDivisionError"),
    "killed worker": (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal 9"),
    "exit": (lambda: os._exit(3), "exited with status 3"),
}


@pytest.mark.parametrize(("action", "cause"), MISHAPS.values(), ids=MISHAPS)
@pytest.mark.parametrize("reducers", [0, 1])
def test_only_the_retry_counts(run_on_cluster, action, cause, reducers):
    job = Job(mapper=misbehaving_once(action), reducers=reducers)
    result = run_on_cluster(job, DATA, THREE_SPLITS)

    assert result.lines == CLEAN
    assert result.counters["Lines"] == result.counters["Map input records"] == 3
    assert result.counters["Failed map tasks"] == 1
    assert cause in errors(run_on_cluster)[0]
    assert logs(run_on_cluster) == [b"last words\n"]


def test_a_tiny_job_survives_a_task_that_exits(run_in_driver):
    del run_in_driver.settings["mapreduce.job.ubertask.enable"]
    result = run_in_driver(Job(mapper=misbehaving_once(lambda: os._exit(0))), DATA)
    assert result.lines == CLEAN
    assert result.counters["Failed map tasks"] == 1


def test_a_silent_task_times_out_and_is_retried(run_anywhere, tmp_path):
    def mapper(offset, line):
        # Not by the attempt's number: on a busy machine the first may time out as it starts.
        if not (marker := tmp_path / "hung").exists():
            marker.touch()
            print("last words")
            threading.Event().wait()
        yield offset, line

    job = Job(mapper=mapper)
    settings = {"mapreduce.task.timeout": 2500, "mapreduce.map.speculative": False}
    assert run_anywhere(job, DATA, settings).lines == CLEAN
    assert errors(run_anywhere)[0] == "Timed out after 2.5 secs"
    assert logs(run_anywhere) == [b"last words\n"]


def test_slow_records_are_not_taken_for_silence(run_in_driver):
    def slow(offset, line):
        time.sleep(0.05)  # the work itself

    settings = {"mapreduce.task.timeout": 1000, "mapreduce.map.maxattempts": 1}
    result = run_in_driver(Job(mapper=slow), "x\n" * 40, settings)
    assert result.counters["Map input records"] == 40


def test_a_straggler_is_overtaken_and_killed(run_on_cluster, monkeypatch):
    monkeypatch.setattr(scheduler, "MIN_STRAGGLE_S", 0.2)
    job = Job(mapper=misbehaving_once(lambda: threading.Event().wait()), reducers=0)
    result = run_on_cluster(job, DATA, THREE_SPLITS)

    assert result.lines == CLEAN
    assert result.counters["Lines"] == 3
    assert result.counters["Killed map tasks"] >= 1


def flip_last_byte(path):
    path.write_bytes((data := path.read_bytes())[:-1] + bytes([data[-1] ^ 1]))


DAMAGE = {
    "deleted": Path.unlink,
    "shortened": lambda path: os.truncate(path, 40),
    "corrupt": flip_last_byte,
}


def damaging(runner, damage, before_task):
    """Return a reducer that damages the first map's output, once."""

    class Reducer:
        def setup(self, context):
            if context.attempt_id.endswith(before_task):
                damage(*runner.directory.glob("home/scratch/*/*_m_000000_0.output"))

        def reduce(self, key, values):
            return ((key, value) for value in values)

    return Reducer


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_lost_map_output_is_recomputed(run_in_driver, damage):
    job = Job(reducer=damaging(run_in_driver, damage, "r_000000_0"))
    result = run_in_driver(job, DATA, THREE_SPLITS)

    assert result.lines == CLEAN
    assert result.counters["Launched map tasks"] == 4
    assert result.counters["Map output records"] == 3
    assert result.counters["Failed Shuffles"] == 1


def test_a_map_that_reruns_differently_restarts_finished_reducers(run_in_driver):
    def moody(offset, line, context):
        yield offset + int(context.attempt_id[-1]), line

    job = Job(mapper=moody, reducer=damaging(run_in_driver, Path.unlink, "r_000001_0"), reducers=2)
    assert run_in_driver(job, DATA).lines == ["6\tbbb", "10\tcc", "1\taaaa"]


def test_a_commit_that_fails_at_any_step_shows_nothing(run_in_driver, monkeypatch):
    rename = LocalFileSystem.rename

    for failing in range(3):
        calls = iter(range(10))

        def flaky(fs, source, target, calls=calls, failing=failing):
            assert not run_in_driver.output.exists()
            if next(calls) == failing:
                raise OSError("the disk is gone")
            rename(fs, source, target)

        monkeypatch.setattr(LocalFileSystem, "rename", flaky)
        with pytest.raises(JobError, match="the disk is gone"):
            run_in_driver(Job(reducers=2), DATA)
        assert run_in_driver.leftovers() == []


def test_a_part_that_has_vanished_fails_the_commit(run_in_driver):
    job = Job(reducer=lambda key, values: remove_first_part(), reducers=2)

    def remove_first_part():
        for path in run_in_driver.directory.glob("_temporary*/*/part-r-00000"):
            path.unlink()

    with pytest.raises(JobError, match="part-r-00000 is gone"):
        run_in_driver(job, DATA)
    assert run_in_driver.leftovers() == []


def test_two_tasks_cannot_write_one_name(run_in_driver):
    def reducer(key, values, context):
        context.create_output("dir/same").write(b"rows")

    with pytest.raises(JobError, match="Two tasks wrote the output file dir/same"):
        run_in_driver(Job(reducer=reducer, reducers=2), "aa\nb\n")
    assert run_in_driver.leftovers() == []


def test_of_two_jobs_racing_for_one_output_one_wins(run_on_workers, tmp_path):
    (tmp_path / "in").write_text("x\n")

    def race(name):
        def mapper(offset, line):
            (tmp_path / f"{name}.started").touch()
            eventually(lambda: len(list(tmp_path.glob("*.started"))) == 2)
            yield name, None

        try:
            job = Job(mapper=mapper, conf=run_on_workers.settings)
            job.run(tmp_path / "in", tmp_path / "out", verbose=False)
        except JobError as error:
            assert "already exists" in str(error)
            return None
        return name

    with ThreadPoolExecutor() as pool:
        (winner,) = filter(None, pool.map(race, ["one", "two"]))
    assert (tmp_path / "out/part-r-00000").read_text() == f"{winner}\n"


STUCK = """
import os, pathlib, subprocess, sys, threading
from mapreduce import Job

def mapper(offset, line):
    print("last words")
    child = os.getpid() if sys_argv[3] == "true" else subprocess.Popen(["sleep", "300"]).pid
    pathlib.Path(sys_argv[1] + ".pid").write_text(f"{os.getpid()} {child}")
    threading.Event().wait()

sys_argv = sys.argv[:]
conf = {"fs.defaultFS": "file:///", "mapreduce.job.ubertask.enable": sys.argv[3]}
Job(mapper=mapper, reducers=0, conf=conf).run(sys.argv[1], sys.argv[2])
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("uber", ["false", "true"])
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL", "kill file"])
def test_an_ended_driver_leaves_nothing(run_in_driver, tmp_path, ending, uber):
    (tmp_path / "in").write_text("x\n")
    command = [sys.executable, "-c", STUCK, tmp_path / "in", tmp_path / "out", uber]
    environment = os.environ | {"MINIDOOP_HOME": str(tmp_path / "home")}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as driver:
        try:
            marker = tmp_path / "in.pid"
            pids = eventually(lambda: marker.exists() and marker.read_text().split())
            if ending == "kill file":
                eventually(lambda: list(tmp_path.glob("home/history/*/job.json")))[0].with_name(
                    "kill"
                ).touch()
            else:
                driver.send_signal(signal.Signals[ending])
            assert driver.wait(60) != 0
        finally:
            driver.kill()

    eventually(lambda: not any(is_running(int(pid)) for pid in pids))
    assert not (tmp_path / "out").exists()
    if ending != "SIGKILL":
        assert history(run_in_driver)["state"] == "KILLED"
        assert logs(run_in_driver) == [b"last words\n"]
    elif uber == "true":  # no process is left to tidy up, so the next job does
        with pytest.raises(JobError):
            run_in_driver(Job(mapper=lambda offset, line: 1 / 0))
    eventually(lambda: not run_in_driver.leftovers())


def test_what_a_task_prints_is_kept_within_a_limit(run_on_cluster):
    def chatty(offset, line):
        print("first")
        logging.getLogger("job").warning("logged")
        subprocess.run(["echo", "child"], stdout=sys.stdout)
        print("x" * 1_000_000)
        print("last", file=sys.stderr)

    run_on_cluster(Job(mapper=chatty))

    (log,) = logs(run_on_cluster)
    assert log.startswith(b"first\nlogged\nchild\n")
    assert log.endswith(b"x\nlast\n")
    assert len(log) < MAX_LOG_BYTES + 100


def test_what_could_not_be_removed_goes_with_a_later_job(run_in_driver, monkeypatch):
    def unreachable(*args, **options):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(LocalFileSystem, "delete", unreachable)
        run_in_driver(Job())
    assert list(run_in_driver.directory.glob("_temporary*"))
    assert [p.name for p in run_in_driver.directory.glob("home/scratch/*/*")] == ["leftovers.jsonl"]

    run_in_driver(Job())
    assert sorted(path.name for path in run_in_driver.leftovers()) == ["out0", "out1"]
