"""What a job's settings put in its tasks' environment."""

import os
import subprocess

import pytest

import minidoop
from mapreduce import Job, JobError
from minidoop.cluster.control import Cluster
from minidoop.config import Configuration


@pytest.mark.parametrize("in_the_driver", [False, True])
def test_tasks_get_the_variables_of_their_kind(tmp_path, monkeypatch, in_the_driver):
    def mapper(offset, line):
        yield "map", " ".join(os.environ.get(name, "-") for name in "ABC")

    def reducer(key, values):
        yield next(iter(values)), " ".join(os.environ.get(name, "-") for name in "ABC")

    monkeypatch.setenv("B", "old")
    (tmp_path / "in").write_text("x\n")
    conf = {
        "fs.defaultFS": "file:///",
        "mapreduce.map.env": "A=1,B=$B:new",
        "mapreduce.map.env.C": "x,y",
        "mapreduce.job.ubertask.enable": in_the_driver,
        "mapred.child.env": "A=2",
    }
    Job(mapper=mapper, reducer=reducer, conf=conf).run(tmp_path / "in", tmp_path / "out")
    assert next(tmp_path.glob("out/part-*")).read_text() == "1 old:new x,y\t2 old -\n"
    assert "A" not in os.environ


def test_neither_a_job_nor_what_its_tasks_run_undoes_a_stop():
    def mapper(offset, line):
        subprocess.run(["minidoop", "stop"], check=True)
        subprocess.run(["hdfs", "dfs", "-ls", "/"])
        yield line, minidoop.connect().exists("/")

    cluster = Cluster(Configuration.load())
    cluster.start({"minidoop.datanodes": 1, "minidoop.client.retry-window": "1s"})
    minidoop.connect().write_bytes("/in", b"x\n")
    with pytest.raises(JobError, match="it was stopped"):
        Job(mapper=mapper, conf={"mapreduce.map.maxattempts": 1}).run("/in", "/out")
    assert not any(daemon.pid for daemon in (cluster.namenode(), *cluster.datanodes()))
