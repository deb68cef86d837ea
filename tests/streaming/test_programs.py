"""One program between its pipes, with no job around it."""

import os
import shutil
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapreduce import Batch, Column, Context, RecordError
from mapreduce.streaming import framing
from mapreduce.streaming.environment import environment
from mapreduce.streaming.framing import InputLines, OutputLines
from mapreduce.streaming.launch import split_command
from mapreduce.streaming.reporter import Reporter
from mapreduce.streaming.stages import Program
from minidoop.config import Configuration

MANY = ["x" * 99] * 30_000  # more than the pipes hold


@pytest.fixture(autouse=True)
def _in_a_task_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def context():
    return Context(Configuration())


def pipe(command, lines, context, emit=None):
    column, results = Column.of(lines), []
    batches = (Batch(column, column)[at : at + 5000] for at in range(0, len(lines), 5000))
    reads, writes = InputLines(b"\t", False, True), OutputLines(b"\t", 1, True)
    Program("mapper", split_command(command), {}, reads, writes).pipe(
        batches, emit or results.append, context
    )
    assert next(batches, None) is None
    return [line for batch in results for line in batch.keys.to_list()]


def test_a_program_that_prints_and_then_fails_is_a_failure_with_its_last_words(context):
    with pytest.raises(ChildProcessError, match=r"failed with code 3: sh -c .*\nno luck$"):
        pipe("sh -c 'cat; printf \"no luck\" >&2; exit 3'", MANY, context)


def test_a_failure_can_be_declared_harmless(context):
    context.conf["stream.non.zero.exit.is.failure"] = False
    assert pipe("grep -c none", ["a"], context) == ["0"]


def test_a_killed_program_is_a_failure(context):
    with pytest.raises(ChildProcessError, match="killed by signal 9"):
        pipe("sh -c 'echo a; kill -9 $$'", ["a"], context)


@pytest.mark.parametrize(
    "command, expected",
    [
        ("cat", MANY),
        ("head -n 2", MANY[:2]),
        ("true", []),
        ("sh -c 'exec <&-; echo a'", ["a"]),
        ("sh -c 'echo a; exec >&- 2>&-; test $(wc -l) = 30000'", ["a"]),
        ("sh -c 'yes | head -n 1000000; wc -l | tr -d \" \"'", ["y"] * 10**6 + ["30000"]),
        ("sh -c '(sleep 0.2; echo late) & echo early'", ["early", "late"]),
    ],
    ids=["echoes", "stops", "ignores", "closes input", "closes output", "writes first", "forks"],
)
def test_all_output_is_drained_and_no_full_pipe_hangs(command, expected, context):
    assert pipe(command, MANY, context) == expected


@pytest.mark.parametrize("status, redirection", [(0, ">/dev/null"), (1, "")])
def test_a_daemon_left_behind_is_not_waited_for(status, redirection, context, tmp_path):
    command = f"sh -c 'sleep 1000 {redirection} & echo $! >pid; exit {status}'"
    try:
        if status:
            with pytest.raises(ChildProcessError):
                pipe(command, ["a"], context)
        else:
            assert pipe(command, ["a"], context) == []
    finally:
        psutil.Process(int((tmp_path / "pid").read_text())).kill()


def test_a_flood_of_stderr_does_not_block_and_its_end_is_shown(context, capfd):
    command = "sh -c 'head -c 20000000 /dev/zero >&2; echo >&2; echo last >&2; cat; exit 1'"
    with pytest.raises(ChildProcessError) as failure:
        pipe(command, MANY, context)
    assert str(failure.value).endswith("\nlast")
    assert len(str(failure.value)) < 5000
    assert len(capfd.readouterr().err) == 20_000_006


def test_a_program_dies_when_its_task_fails(context):
    def refuse(batch):
        raise RecordError(batch.keys.to_list()[0])

    with pytest.raises(RecordError) as failure:
        pipe("sh -c 'yes $$ | head -n 500000; exec sleep 1000'", ["a"], context, refuse)
    assert not psutil.pid_exists(int(str(failure.value)))


@pytest.mark.skipif(sys.platform != "linux", reason="pipes are small elsewhere")
def test_slowly_reading_what_is_already_in_the_pipe_counts_as_progress(context, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, time\n"
        "for step in range(5):\n"
        "    os.read(0, 50_000)\n"
        "    seen = os.path.getsize('ticks')\n"
        "    while os.path.getsize('ticks') == seen and not time.sleep(0.01):\n"
        "        os.read(0, 100)\n"
    )
    with open("ticks", "ab", 0) as ticks:
        context.progress = lambda: ticks.write(b".")
        assert pipe("slow.py", MANY[:5000], context) == []
    assert os.path.getsize("ticks") >= 5


PYTHON, SHELL = "import sys\nprint(sys.argv[1])\n", 'if true; then\n  echo "$1"\nfi\n'
SCRIPTS = {
    "no shebang": ("a.py", PYTHON),
    "a late shebang": ("a.py", "\n#!/usr/bin/python\n" + PYTHON),
    "an absent python": ("a", "#!/opt/none/python3.4 -u\n" + PYTHON),
    "an absent python through env": ("a", "#! /usr/bin/env python0.9\n" + PYTHON),
    "a Windows python": ("a", "#!C:\\Python38\\python.exe\n" + PYTHON),
    "env with options": ("a", "#!/usr/bin/env -S python3 -u\n" + PYTHON),
    "a shell script": ("a.sh", "#!/bin/bash -e\n" + SHELL),
    "a shell elsewhere": ("a.sh", "#!/opt/none/bash\n" + SHELL),
    "a shell through env": ("a", "#!/usr/bin/env -S bash -e\n" + SHELL),
    "awk": ("a", "#!/usr/bin/awk -f\nBEGIN {\n  print ARGV[1]\n}\n"),
    "a bare shell script": ("a", SHELL),
}


@pytest.mark.parametrize("name, text", SCRIPTS.values(), ids=list(SCRIPTS))
@pytest.mark.parametrize("windows", [False, True], ids=["unix", "windows"])
def test_scripts_run_as_saved_and_are_left_alone(name, text, windows, context, tmp_path):
    data = ("\ufeff" + text.replace("\n", "\r\n") if windows else text).encode()
    (script := tmp_path / name).write_bytes(data)
    before = script.stat()
    assert pipe(f"{name} 'a b'", ["x"], context) == ["a b"]
    assert (script.read_bytes(), script.stat().st_mode) == (data, before.st_mode)


@pytest.mark.parametrize("command", ["bash -e a.sh", "python0.9 a.py", "/opt/none/python a.py"])
def test_a_named_interpreter_is_as_forgiving(command, context, tmp_path):
    (tmp_path / "a.sh").write_text(SHELL, newline="\r\n")
    (tmp_path / "a.py").write_text(PYTHON, newline="\r\n")
    assert pipe(f"{command} hello", ["x"], context) == ["hello"]


PYTHON2 = {  # name: (the #! line, the command)
    "a path": ("#!/opt/retired/bin/python2.6", "a.py"),
    "env, on Windows": ("\ufeff#!/usr/bin/env python2\r", "a.py"),
    "a Windows directory": (r"#!C:\Python27\python.exe", "a.py"),
    "a distribution": ("#!/opt/none/anaconda2/bin/python -u", "a.py"),
    "the command": ("", "python2.7 a.py"),
    "the script of a plain python": ("#!/opt/none/python2", "python -u a.py"),
    "an option with a value": ("#!/opt/none/python2", "python -uW ignore a.py"),
    "through env": ("#!/opt/none/python2", "/usr/bin/env A=1 python a.py"),
}


@pytest.mark.parametrize("line, command", PYTHON2.values(), ids=list(PYTHON2))
def test_python_3_never_stands_in_for_python_2(line, command, context, tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text(f"{line}\nprint(7 / 2)\n")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(FileNotFoundError, match="Python 2 is not installed"):
        pipe(command, ["x"], context)
    assert pipe("python3 a.py", ["x"], context) == ["3.5"]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python2").write_text("#!/bin/sh\necho the installed one\n")
    (tmp_path / "bin/python2").chmod(0o755)
    assert pipe(command, ["x"], context) == ["the installed one"]


def test_the_task_directory_comes_before_the_path(context):
    shutil.copy(shutil.which("bash"), "sort")
    assert pipe("sort -c 'echo shipped'", ["x"], context) == ["shipped"]


@pytest.mark.parametrize(
    "data, cause",
    [
        (None, "neither in the task's directory nor on the PATH"),
        (b"#!/usr/bin/env no-such-ruby\n", "its interpreter no-such-ruby is not installed"),
        (PYTHON.encode("utf-16"), "is in UTF-16"),
    ],
)
def test_what_cannot_run_says_why(data, cause, context, tmp_path):
    if data:
        (tmp_path / "mapper").write_bytes(data)
    with pytest.raises((OSError, ValueError), match=cause):
        pipe("mapper", ["x"], context)


@pytest.mark.parametrize(
    "command, words",
    [
        ("a  b", ["a", "b"]),
        ("""awk '{print "a b"}'""", ["awk", '{print "a b"}']),
        ("cut -d' ' -f1", ["cut", "-d ", "-f1"]),
        ("cut -d\t -f1", ["cut", "-d\t", "-f1"]),
        (r"grep \bx# $(y) *;", ["grep", r"\bx#", "$(y)", "*;"]),
    ],
)
def test_commands_are_split_without_a_shell(command, words):
    assert split_command(command) == words


@given(
    st.lists(st.sampled_from([b"a", b"\xff", b"\0", b":", b"\n", b"\r", b"\xef\xbb\xbf"])),
    st.sampled_from([b":", b"::"]),
    st.integers(1, 3),
    st.integers(1, 5),
)
def test_output_is_cut_alike_wherever_a_read_ends(chunks, separator, key_fields, threshold):
    rows = [line.split(separator) for line in b"".join(chunks).splitlines()]
    expected = [(separator.join(r[:key_fields]), separator.join(r[key_fields:])) for r in rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(framing, "_OUTPUT_BYTES", threshold)
        batches = list(OutputLines(separator, key_fields, False).decode(chunks))
    sides = [(batch.keys.array.to_pylist(), batch.values.array.to_pylist()) for batch in batches]
    assert [pair for side in sides for pair in zip(*side, strict=True)] == expected


def test_an_endless_line_is_refused(context, monkeypatch):
    monkeypatch.setattr(framing, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(RecordError, match="line of more than"):
        pipe("cat /dev/zero", ["x"], context)


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_reports_are_obeyed_and_the_rest_is_logged(step, context, capfdbinary):
    logged = b"see reporter:counter:g,n,5\nreporter:counter:g,n,x\nreporter:counter:g,1\n"
    errors = (
        b"reporter:counter:g,n,2\r\nreporter:status: half way\n%sreporter:counter:g,n,-5" % logged
    )
    reporter = Reporter(context)
    for at in range(0, len(errors), step):
        reporter.write(errors[at : at + step])
    reporter.finish()
    assert (dict(context.counters), context.status) == ({("g", "n"): -3}, "half way")
    assert capfdbinary.readouterr().err.lstrip() == logged


def test_settings_are_exported_under_new_and_old_names():
    conf = Configuration({"map.input.file": "f", "my-own.x": "${y}", "y": "z", "big": "x" * 10**6})
    exported = environment(conf, {"y": "from cmdenv"})
    assert exported["map_input_file"] == exported["mapreduce_map_input_file"] == "f"
    assert exported["mapred_reduce_tasks"] == exported["mapreduce_job_reduces"] == "1"
    assert (exported["my_own_x"], exported["y"]) == ("z", "from cmdenv")
    assert "big" not in exported


def test_secrets_are_not_exported():
    names = ["mapred.jdbc.password", "minidoop.token", "fs.s3a.secret.key", "fs.s3a.access.key"]
    urls = ["postgresql://me:hush@host/db", "jdbc:mysql://host/db?user=me&password=hush"]
    conf = Configuration(dict.fromkeys(names, "hush") | dict(zip("ab", urls, strict=True)))
    conf["stop.token"] = "kept"
    exported = environment(conf, {})
    assert not [name for name, value in exported.items() if "hush" in value]
    assert exported["stop_token"] == "kept"
