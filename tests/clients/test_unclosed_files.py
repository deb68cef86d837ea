"""A file that is never closed is saved, unless an exception ends its program or its attempt."""

import gc
import gzip
import io
import subprocess
import sys

import pytest

import minidoop
from mapreduce import Job, JobError
from minidoop.fs import resolve


@pytest.fixture(params=["hdfs", "webhdfs", "file"])
def place(request, shared_cluster, workdir, tmp_path):
    """A file system, and the path of a file there that holds `old`."""
    uris = {
        "hdfs": f"hdfs://{workdir}",
        "webhdfs": shared_cluster.url.replace("http", "webhdfs") + workdir,
        "file": f"file://{tmp_path}",
    }
    fs, path = resolve(f"{uris[request.param]}/f", shared_cluster.conf)
    fs.write_bytes(path, b"old")
    return fs, path


def test_a_file_is_saved_when_its_last_reference_goes(place):
    fs, path = place
    fs.open(path, "w").write("text")
    fs.open(path, "ab").write(b" and bytes")
    assert fs.read_bytes(path) == b"text and bytes"
    fs.open(path, "w")
    assert fs.read_bytes(path) == b""


WRAPPERS = {
    "ours": lambda fs, path: fs.open(path, "w"),
    "the user's": lambda fs, path: io.TextIOWrapper(fs.open(path, "wb")),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=list(WRAPPERS))
def test_a_file_in_a_cycle_is_saved_with_the_text_that_its_wrapper_held(place, wrap):
    fs, path = place
    cycle = [wrap(fs, path)]
    cycle[0].write("text")
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert fs.read_bytes(path) == b"text"


def test_an_exception_before_the_first_write_keeps_the_old_file_and_frees_it(place):
    fs, path = place
    with pytest.raises(ZeroDivisionError):
        fs.open(path, "w").write(str(1 / 0))
    with pytest.raises(LookupError):
        fs.open(path, "w", encoding="no such")
    assert fs.read_bytes(path) == b"old"
    fs.write_bytes(path, b"new")


SCRIPT = """
import csv, gzip, io, os, sys, threading
import minidoop

fs = minidoop.connect()
at = lambda name: f"{sys.argv[1]}/{name}"

text = fs.open(at("text"), "w")
csv.writer(text, lineterminator="").writerow(["new"])
zipped = gzip.open(fs.open(at("zipped"), "wb"), "wt")
zipped.write("new")
wrapped = io.TextIOWrapper(fs.open(at("wrapped"), "wb"))
wrapped.write("new")

def cut_short():
    with fs.open(at("with"), "w") as file:
        file.write("half")
        yield

next(suspended := cut_short())

if not os.fork():
    sys.exit()
os.wait()
assert fs.read_bytes(at("text")) == fs.read_bytes(at("wrapped")) == b"old"

def lines():
    yield "new"
    exec(sys.argv[2])

def generator():
    file = fs.open(at("generator"), "w")
    file.write("new")
    yield

def main():
    local = fs.open(at("local"), "w")
    local.write("new")
    for _ in generator():
        fs.open(at("lines"), "w").writelines(lines())

main()
"""
NAMES = ["text", "zipped", "wrapped", "with", "generator", "local", "lines"]


@pytest.mark.parametrize("ending", ["pass", "1 / 0", "raise KeyboardInterrupt"])
def test_a_program_saves_its_open_files_unless_it_ends_on_an_exception(fs, workdir, ending):
    fs.write_many([(f"{workdir}/{name}", b"old") for name in NAMES])
    run = subprocess.run([sys.executable, "-c", SCRIPT, workdir, ending], capture_output=True)
    found = {name: fs.read_bytes(f"{workdir}/{name}") for name in NAMES}
    if ending == "pass":
        assert (run.returncode, run.stderr) == (0, b"")
        found["zipped"] = gzip.decompress(found["zipped"])
        assert found == dict.fromkeys(NAMES, b"new") | {"with": b"old"}
    else:
        assert b"Not saved" in run.stderr
        assert found == dict.fromkeys(NAMES, b"old")


@pytest.mark.parametrize("in_driver", [False, True])
def test_only_an_attempt_that_succeeds_saves_its_open_files(fs, workdir, in_driver):
    kept_open = []

    def mapper(offset, line):
        kept_open.append(minidoop.connect().open(f"{workdir}/{line}/held", "w"))
        kept_open[-1].write("held")
        local = minidoop.connect().open(f"{workdir}/{line}/local", "w")
        local.write("local")
        yield offset, 1 / len(line.removeprefix("bad"))

    settings = {"mapreduce.job.ubertask.enable": in_driver, "mapreduce.map.maxattempts": 1}
    job = Job(mapper=mapper, conf=settings)
    fs.write_many([(f"{workdir}/{name}.txt", name.encode()) for name in ("good", "bad")])
    job.run(f"{workdir}/good.txt", f"{workdir}/out")
    with pytest.raises(JobError, match="ZeroDivisionError"):
        job.run(f"{workdir}/bad.txt", f"{workdir}/none")
    kept_open.clear()
    gc.collect()
    assert fs.read_many([f"{workdir}/good/held", f"{workdir}/good/local"]) == [b"held", b"local"]
    assert fs.listdir(f"{workdir}/bad") == []
