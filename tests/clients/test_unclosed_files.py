"""A file is saved, closed or not, unless an exception cuts its writing short."""

import csv
import gc
import gzip
import io
import json
import pickle
import subprocess
import sys
import zipfile
from contextlib import closing, suppress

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


def one_line_then_an_error():
    yield "one"
    raise KeyError


FAILING = {
    "an argument": lambda fs, path: fs.open(path, "w").write(str(1 / 0)),
    "bytes as text": lambda fs, path: fs.open(path, "w").write(b"bytes"),
    "encoding": lambda fs, path: fs.open(path, "w", encoding="ascii").write("\xe9"),
    "lines": lambda fs, path: fs.open(path, "w").writelines(one_line_then_an_error()),
    "pickle": lambda fs, path: pickle.dump([bytes(100_000), lambda: 1], fs.open(path, "wb")),
    "csv": lambda fs, path: csv.writer(fs.open(path, "w")).writerows([[1], 2]),
    "a wrapper": lambda fs, path: io.TextIOWrapper(fs.open(path, "wb")).writelines(["a", 2]),
}


@pytest.mark.parametrize("write", FAILING.values(), ids=list(FAILING))
def test_a_statement_that_raises_keeps_the_old_file_and_frees_it(place, write):
    fs, path = place
    with pytest.warns(match=f"Not saved.*{path}"), suppress(Exception):
        write(fs, path)
    assert fs.read_bytes(path) == b"old"
    fs.write_bytes(path, b"new")


def test_an_error_caught_on_the_spot_or_in_opening_keeps_the_old_file(place):
    fs, path = place
    with pytest.warns(match="Not saved"), suppress(ZeroDivisionError):
        fs.open(path, "w").write(str(1 / 0))
    with pytest.raises(LookupError):
        fs.open(path, "w", encoding="no such")
    assert fs.read_bytes(path) == b"old"
    fs.write_bytes(path, b"new")


def test_a_file_is_saved_before_whatever_comes_next(place):
    fs, path = place

    def add(text):
        file = fs.open(path, "a")
        file.write(text)

    list(map(add, "12"))
    json.dump(3, fs.open(path, "a"))
    try:
        raise KeyError
    except KeyError:
        fs.open(path, "a").write("4")
        assert fs.read_bytes(path) == b"old1234"


def test_a_debugger_misses_no_line_and_changes_nothing(place):
    fs, path = place
    lines, earlier = [], sys.gettrace()

    def program():
        fs.open(path, "w").write("new")
        return fs.read_bytes(path)

    def debugger(frame, event, _):
        if frame.f_code is program.__code__:
            lines.append((event, frame.f_lineno - frame.f_code.co_firstlineno))
        return debugger

    sys.settrace(debugger)
    try:
        assert (program(), sys.gettrace()) == (b"new", debugger)
    finally:
        sys.settrace(earlier)
    assert lines == [("call", 0), ("line", 1), ("line", 2), ("return", 2)]


@pytest.mark.parametrize("wrap", [io.TextIOWrapper, io.BufferedWriter, closing])
def test_a_wrapper_that_is_left_on_an_error_saves_nothing(place, wrap):
    fs, path = place
    with pytest.raises(KeyError), fs.open(path, "wb") as file, wrap(file):
        file.write(b"half")
        raise KeyError
    assert fs.read_bytes(path) == b"old"


@pytest.mark.parametrize("mode", ["w", "wb"])
def test_only_a_blocks_own_successful_exit_saves_its_file(place, mode):
    fs, path = place
    data = b"new" if "b" in mode else "new"

    def signal_handler(status):
        sys.exit(status)

    for leave, status in [(sys.exit, 1), (signal_handler, 0)]:
        with pytest.warns(match="Not saved"), suppress(SystemExit), fs.open(path, mode) as file:
            file.write(data)
            leave(status)
        assert fs.read_bytes(path) == b"old"
    with pytest.raises(SystemExit), fs.open(path, mode) as file:
        file.write(data)
        sys.exit(0)
    assert fs.read_bytes(path) == b"new"


def test_a_generator_saves_its_file_only_if_it_is_closed_in_good_order(place):
    fs, path = place

    def started():
        def sink():
            with fs.open(path, "w") as file:
                file.write("new")
                yield

        next(generator := sink())
        return generator

    with pytest.warns(match="Not saved"), suppress(KeyError), closing(started()):
        raise KeyError
    with pytest.warns(match="Not saved"):
        started()
    assert fs.read_bytes(path) == b"old"
    started().close()
    assert fs.read_bytes(path) == b"new"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig"])
def test_text_has_one_byte_order_mark(place, encoding):
    fs, path = place
    for mode in "wa":
        with fs.open(path, mode, encoding=encoding) as file:
            file.write(mode)
    assert fs.read_bytes(path) == "wa".encode(encoding)


def test_a_zip_archive_is_written_without_seeking(place):
    fs, path = place
    with fs.open(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a", "text")
    assert zipfile.ZipFile(io.BytesIO(fs.read_bytes(path))).read("a") == b"text"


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
        assert (run.returncode, run.stderr.count(b"UserWarning")) == (0, 1)
        assert f"did not finish: {workdir}/with\n" in run.stderr.decode()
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


ELSEWHERE = """
import io, multiprocessing, sys, threading
from minidoop.config import Configuration
from minidoop.fs import resolve

fs, path = resolve(sys.argv[1], Configuration())
written = threading.Event()

def ends():
    fs.open(path, "w").write("new")

def keeps():
    global file
    (file := fs.open(path, "w")).write("new")

def raises():
    (file := fs.open(path, "w")).write("half")
    raise KeyError

def keeps_and_raises():
    keeps()
    raise KeyError

def never_ends():
    with io.TextIOWrapper(fs.open(path, "wb")) as file:
        file.write("half")
        written.set()
        threading.Event().wait()

kinds = {"thread": threading.Thread, "child": multiprocessing.get_context("fork").Process}
(runner := kinds[sys.argv[2]](target=globals()[sys.argv[3]], daemon=True)).start()
written.wait() if sys.argv[3] == "never_ends" else runner.join()
"""
ENDINGS = [
    ("thread", "ends", "new"),
    ("thread", "keeps", "new"),
    ("thread", "raises", "old"),
    ("thread", "never_ends", "old"),
    ("child", "keeps", "new"),
    ("child", "raises", "old"),
    ("child", "keeps_and_raises", "old"),
]


@pytest.mark.parametrize(("runner", "ending", "expected"), ENDINGS)
def test_a_thread_or_child_saves_its_file_only_if_it_ends_well(tmp_path, runner, ending, expected):
    (path := tmp_path / "f").write_text("old")
    command = [sys.executable, "-c", ELSEWHERE, f"file:{path}", runner, ending]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert path.read_text() == expected
    assert ("Not saved" in done.stderr) == (expected == "old")
