"""Replacing a job's output."""

import os
import stat
import subprocess
from pathlib import Path

import pytest

from mapreduce import Job, JobError, MultipleInputs, Pipeline
from tests.jobs.test_on_the_dfs import EXAMPLES, IN_DRIVER

LOCAL = IN_DRIVER | {"fs.defaultFS": "file:///"}
OLD = {"old": "old\n"}


def run(source, target, overwrite=True, **arguments):
    Job(**{"conf": LOCAL} | arguments).run(source, target, overwrite=overwrite, verbose=False)


def contents(directory):
    return {path.name: path.read_text() for path in Path(directory).iterdir()}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("out")
    os.makedirs("linking")
    Path("in").write_text("new\n")
    Path("out/old").write_text("old\n")
    os.symlink("out", "link")
    os.symlink("../out/old", "linking/file")


def test_the_old_output_is_there_until_the_new_one_is(run_anywhere, tmp_path):
    def look(offset, line):
        yield line, (tmp_path / "out/old").read_text().strip()

    os.chmod("out", 0o700)
    run(tmp_path / "in", tmp_path / "out", mapper=look, conf=run_anywhere.settings)

    assert contents("out") == {"_SUCCESS": "", "part-r-00000": "new\told\n"}
    assert stat.S_IMODE(os.stat("out").st_mode) == 0o700
    assert run_anywhere.leftovers() == [tmp_path / "out"]


def test_a_missing_output_is_made():
    run("in", "a/b")

    assert contents("a/b")["part-r-00000"] == "0\tnew\n"


def test_a_failed_job_keeps_the_old_output():
    with pytest.raises(JobError, match="ZeroDivisionError"):
        run("in", "out", reducer=lambda key, values: 1 / 0)

    assert contents("out") == OLD


def test_a_link_stays_and_leads_to_the_new_output():
    run("in", "link")

    assert os.readlink("link") == "out"
    assert contents("out")["part-r-00000"] == "0\tnew\n"


@pytest.mark.parametrize("target", ["out", "link", "./out/", "linking/../out"])
@pytest.mark.parametrize(
    "source", ["out", "out/old", "in,out/o*", "{in,out}", "*t/", "link", "link/old", "linking"]
)
def test_an_output_that_holds_an_input_is_refused(source, target):
    with pytest.raises(JobError, match=r"Cannot overwrite .* the input"):
        run(source, target)

    assert contents("out") == OLD


def test_another_address_of_the_same_store_is_recognised(tmp_path):
    with pytest.raises(JobError, match="holds the input"):
        run(f"local://{tmp_path}/out/old", "out")


def test_an_output_that_holds_a_link_to_the_input_is_refused():
    os.symlink("../in", "out/way")

    with pytest.raises(JobError, match="holds the input"):
        run("out/way", "out")


def test_other_things_that_a_job_reads_are_kept():
    with pytest.raises(JobError, match="holds the input"):
        run(None, "out", input_format=MultipleInputs().add("out/old").add("in"))
    with pytest.raises(JobError, match="holds the side file"):
        run("in", "out", files=["link/old#table"])


def test_a_pipeline_keeps_what_any_of_its_jobs_reads(minidoop_home):
    plain = Job(conf=LOCAL)
    with pytest.raises(JobError, match="is the input"):
        Pipeline(plain, plain).run("out", "out", overwrite=True)
    with pytest.raises(JobError, match="holds the side file"):
        Pipeline(plain, Job(files=["out/old"], conf=LOCAL), plain).run("in", "out", overwrite=True)
    assert not os.path.exists(f"{minidoop_home}/history")

    Pipeline(plain, plain).run("in", "out", overwrite=True)
    assert contents("out")["part-r-00000"] == "0\tnew\n"


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (".", "is the current directory"),
        ("..", "holds the current directory"),
        ("../user", "is the home directory"),
        ("../own", "holds minidoop's own directory"),
        ("../out/old", "is a file"),
    ],
)
def test_a_dangerous_target_is_refused(tmp_path, monkeypatch, target, cause):
    monkeypatch.chdir("linking")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))

    with pytest.raises(JobError, match=cause):
        run("../in", target, conf=LOCAL | {"minidoop.home": tmp_path / "own/home"})


@pytest.mark.slow
def test_the_property_is_for_commands_and_the_argument_beats_it():
    options = ["-fs", "file:///", "-D", "minidoop.output.overwrite=true"]
    with pytest.raises(JobError, match="already exists"):
        run("in", "out", overwrite=False, conf=LOCAL | {"minidoop.output.overwrite": True})

    subprocess.run(
        ["hadoop", "jar", EXAMPLES / "default_job.py", *options, "in", "out"], check=True
    )
    assert contents("out")["part-r-00000"] == "0\tnew\n"
    files = ["-input", "in", "-output", "out", "-mapper", "cat"]
    subprocess.run(["mapred", "streaming", *options, *files], check=True)
    assert contents("out") == {"_SUCCESS": "", "part-00000": "new\t\n"}


@pytest.mark.parametrize("protocol", ["hdfs", "webhdfs"])
def test_on_the_dfs(shared_cluster, fs, workdir, protocol):
    prefix = shared_cluster.url.replace("http", "webhdfs") if protocol == "webhdfs" else ""
    fs.write_bytes(f"{workdir}/in", b"new\n")
    fs.write_bytes(f"{workdir}/out/old", b"old\n")
    with pytest.raises(JobError, match="holds the input"):
        run(f"{fs.uri}{workdir}/o*/old", f"{prefix}{workdir}/out", conf=IN_DRIVER)
    with pytest.raises(JobError, match="holds the input"):
        alias = shared_cluster.url.replace("http://127.0.0.1", "webhdfs://localhost")
        run(f"{alias}{workdir}/out/old", f"{prefix}{workdir}/out", conf=IN_DRIVER)
    for target in "/", "/user":
        with pytest.raises(JobError, match=r"(root|current) directory"):
            run(f"{workdir}/in", f"{prefix}{target}", conf=IN_DRIVER)

    run(f"{workdir}/in", f"{prefix}{workdir}/out", conf=IN_DRIVER)

    assert fs.listdir(workdir) == ["in", "out"]
    assert fs.listdir(f"{workdir}/out") == ["_SUCCESS", "part-r-00000"]
