"""What is particular to Dask. The other tests of jobs run on it too."""

import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client

import minidoop
from mapreduce import Job, JobError
from tests.jobs.conftest import LocalRunner
from tests.jobs.dask_cluster import DaskCluster
from tests.jobs.test_failures import is_running
from tests.waiting import eventually

SCRIPT = """
import sys
from mapreduce import Job
from lib.words import shout

def mapper(offset, line):
    import neighbour
    yield shout(line) + neighbour.MARK + open("side").read(), "/modules/" in neighbour.__file__

Job(mapper=mapper).run(*sys.argv[1:])
"""


def test_modules_side_files_and_shuffle_travel_through_the_dfs(dask_cluster, fs, workdir, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/words.py").write_text("def shout(text): return text.upper()")
    (tmp_path / "neighbour.py").write_text("from late.deep import MARK")
    (tmp_path / "late/deep").mkdir(parents=True)
    (tmp_path / "late/__init__.py").touch()
    (tmp_path / "late/deep/__init__.py").write_text("MARK = '!'")
    (tmp_path / "side").write_text("?")
    (tmp_path / "job.py").write_text(SCRIPT)
    fs.write_bytes(f"{workdir}/in", b"hey\n")
    settings = dask_cluster.settings | {"mapreduce.dask.scratch.dir": f"{workdir}/scratch"}
    options = [f"-D{name}={value}" for name, value in settings.items()]

    command = ["hadoop", "jar", "job.py", *options, "-files", "side", f"{workdir}/in"]
    done = subprocess.run(
        [*command, f"{workdir}/out"], cwd=tmp_path, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert fs.read_bytes(f"{workdir}/out/part-r-00000") == b"HEY!?\ttrue\n"
    assert "Data-local map tasks=1" in done.stderr
    assert "FILE: Number of bytes" not in done.stderr
    assert fs.listdir(f"{workdir}/scratch") == []


def test_streaming_runs_on_dask(dask_cluster, fs, workdir, tmp_path):
    (tmp_path / "upper.sh").write_text("#!/bin/sh\ntr a-z A-Z\n")
    fs.write_bytes(f"{workdir}/in", b"b\na\nb\n")
    options = [f"-D{name}={value}" for name, value in dask_cluster.settings.items()]
    options += ["-files", "upper.sh", "-mapper", "upper.sh", "-reducer", "uniq"]
    paths = ["-input", f"{workdir}/in", "-output", f"{workdir}/out"]
    subprocess.run(["mapred", "streaming", *options, *paths], cwd=tmp_path, check=True)
    assert fs.read_bytes(f"{workdir}/out/part-00000") == b"A\t\nB\t\n"


def test_a_client_from_python_is_used_and_left_open(dask_cluster, tmp_path):
    (tmp_path / "in").write_text("a\n")

    def mapper(offset, line):
        yield line, psutil.Process(os.getpgrp()).parent().ppid()  # which started the warm process

    job = Job(mapper=mapper, conf={"fs.defaultFS": "file:///"})
    with Client(dask_cluster.address, set_as_default=False) as client:
        job.run(tmp_path / "in", tmp_path / "out", client=client, verbose=False)
        worker_pid = client.submit(os.getpid).result()
    assert (tmp_path / "out/part-r-00000").read_text() == f"a\t{worker_pid}\n"


@pytest.mark.slow
def test_a_job_waits_visibly_for_workers_and_outlives_one(tmp_path, capsys):
    marker = tmp_path / "pid"

    def mapper(offset, line, context):
        if context.attempt_id.endswith("_0"):
            marker.write_text(str(os.getpid()))
            threading.Event().wait()
        yield line, None

    with ThreadPoolExecutor() as pool, DaskCluster(tmp_path) as cluster:
        run = LocalRunner(tmp_path, cluster.settings)
        result = pool.submit(run, Job(mapper=mapper), "a\n", verbose=True)
        eventually(lambda: "Waiting for workers" in capsys.readouterr().err)
        doomed = cluster.add_worker()
        pid = int(eventually(lambda: marker.exists() and marker.read_text()))
        doomed.kill()
        cluster.add_worker()

        assert result.result().lines == ["a"]
        assert result.result().counters["Map input records"] == 1
        eventually(lambda: not is_running(pid))

        marker.unlink()
        result = pool.submit(run, Job(mapper=mapper), "a\n", {"mapreduce.dask.timeout": 2})
        eventually(marker.exists)
        cluster.scheduler.kill()
        with pytest.raises(JobError, match="Lost the Dask scheduler"):
            result.result()


def test_a_worker_of_another_version_is_named(run_on_dask, monkeypatch):
    theirs = minidoop.__version__
    monkeypatch.setattr(minidoop, "__version__", "99.0")
    with pytest.raises(JobError, match=f"has minidoop {theirs} on .* has minidoop 99.0"):
        run_on_dask(Job())
    assert run_on_dask.leftovers() == []


def test_an_unreachable_scheduler_is_an_error(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        settings = {"mapreduce.framework.name": "dask", "mapreduce.dask.timeout": "500ms"}
        with pytest.raises(JobError, match=f"Cannot reach the Dask scheduler at {address}"):
            LocalRunner(tmp_path, settings)(Job(), "a", {"mapreduce.dask.scheduler": address})


def test_a_job_hears_its_tasks_while_another_uses_its_client(dask_cluster, tmp_path):
    (tmp_path / "in").write_text("a\n")
    conf = {"fs.defaultFS": "file:///", "minidoop.home": tmp_path / "home"}

    def waiting(offset, line, context):
        (tmp_path / "started").touch()
        eventually((tmp_path / "short").exists)
        eventually(lambda: context.set_status("still here") or (tmp_path / "heard").exists())

    def is_heard():
        return any("still here" in p.read_text() for p in tmp_path.glob("home/history/*/job.json"))

    with Client(dask_cluster.address) as client, ThreadPoolExecutor() as pool:
        job = Job(mapper=waiting, reducers=0, conf=conf)
        long = pool.submit(job.run, tmp_path / "in", tmp_path / "long", client=client)
        eventually((tmp_path / "started").exists)
        Job(reducers=0, conf=conf).run(tmp_path / "in", tmp_path / "short", client=client)
        eventually(is_heard)
        (tmp_path / "heard").touch()
        assert long.result()["Launched map tasks"] == 1


def test_dask_beyond_loopback_needs_tls():
    from mapreduce.driver.executors.dask import refuse_plain_network
    from minidoop.config import Configuration, SettingError

    with pytest.raises(SettingError, match="has no TLS"):
        refuse_plain_network("tcp://127.example.invalid:8786", Configuration())
    refuse_plain_network("tls://node.example.invalid:8786", Configuration())
