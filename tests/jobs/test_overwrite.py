"""Replacing a job's output."""

import importlib
import os
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mapreduce import DBInputFormat, Job, JobError, JsonLinesInputFormat, MultipleInputs, Pipeline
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


def test_a_sqlite_input_is_kept():
    with closing(sqlite3.connect("out/_a[1].db")) as database:
        database.executescript("CREATE TABLE t (id INTEGER PRIMARY KEY)")

    with pytest.raises(JobError, match="holds the input"):
        run(None, "out", input_format=DBInputFormat("sqlite:///out/_a[1].db", table="t"))


def test_two_dots_after_a_link_are_refused():
    os.makedirs("far/away")
    os.symlink("far/away", "shortcut")

    with pytest.raises(JobError, match=r"could be .*far/out or"):
        run("in", "shortcut/../out")


def test_the_source_of_a_dataset_is_kept(monkeypatch, tmp_path):
    nothing = Job(mapper=lambda offset, line: [], conf=LOCAL).persist("o*/old", verbose=False)
    monkeypatch.chdir("linking")
    later = Job(conf=LOCAL).persist(nothing, verbose=False)

    for source in later, [later, tmp_path / "in"]:
        with pytest.raises(JobError, match=r"holds the input .*out/old"):
            run(source, "../out")


def test_the_programs_modules_are_kept(monkeypatch, tmp_path):
    os.makedirs("code/etl/steps")
    Path("code/etl/steps/first.py").touch()
    monkeypatch.syspath_prepend(tmp_path / "code")
    with pytest.raises(JobError, match="is the directory of modules"):
        run("in", "code")

    importlib.import_module("etl.steps.first")
    try:
        with pytest.raises(JobError, match=r"the module etl\.steps"):
            run("in", "code/etl/steps")
    finally:
        for name in "etl", "etl.steps", "etl.steps.first":
            del sys.modules[name]


def test_a_hidden_directory_is_kept_only_if_it_may_be_read():
    for name in "table/_day=1/rows", "table/_result/old":
        os.makedirs(os.path.dirname(name))
        Path(name).write_text("{}\n")

    with pytest.raises(JobError, match="is the input"):
        run("table", "table/_day=1", input_format=JsonLinesInputFormat)
    run("table", "table/_result", input_format=JsonLinesInputFormat)


def test_fsspecs_name_for_the_disk_is_guarded_too(tmp_path):
    with pytest.raises(JobError, match="is the current directory"):
        run("in", f"local://{tmp_path}")


KILLED = """
import os, signal, sys
from mapreduce import Job
from minidoop.filesystem import local

can_swap, steps = sys.argv[1] == "True", int(sys.argv[2])
replace, exchange = local.LocalFileSystem.replace_directory, local._exchange

def step(event, arguments):
    global steps
    if event in ("exchange", "os.rename", "os.remove") and (steps := steps - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)

def watched(*arguments):
    sys.addaudithook(step)
    replace(*arguments)

local.LocalFileSystem.replace_directory = watched
local._exchange = lambda *names: can_swap and (sys.audit("exchange") or exchange(*names))
Job(conf={"fs.defaultFS": "file:///"}).run("in", "out", overwrite=True, verbose=False)
"""
NEW = {"_SUCCESS": "", "part-r-00000": "0\tnew\n"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("can_swap", "steps", "place", "expected"),
    [
        (True, 0, "out", OLD),
        (True, 1, "out", NEW),
        (False, 0, "out", OLD),
        (False, 1, "_replaced.*.out", OLD),
        (False, 2, "out", NEW),
    ],
)
def test_a_kill_during_the_replacement_leaves_a_whole_output(can_swap, steps, place, expected):
    killed = subprocess.run([sys.executable, "-c", KILLED, str(can_swap), str(steps)], check=False)
    assert killed.returncode == -signal.SIGKILL

    run("in", "next")  # which tidies up after the dead job

    assert list(map(contents, Path().glob(place))) == [expected]
    assert not list(Path().glob("_temporary*"))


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

    fs.chmod(f"{workdir}/out", 0o700)
    run(f"{workdir}/in", f"{prefix}{workdir}/out", conf=IN_DRIVER)

    assert fs.stat(f"{workdir}/out").mode == 0o700
    assert fs.listdir(workdir) == ["in", "out"]
    assert fs.listdir(f"{workdir}/out") == ["_SUCCESS", "part-r-00000"]
