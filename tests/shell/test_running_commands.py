"""Commands that are interrupted, followed or watched while they run."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

import minidoop
from minidoop.cluster.control import wait_until
from minidoop.filesystem.local import LocalFileSystem
from minidoop.filesystem.trash import Trash
from shell.dfs.command import MODULES, current_commands, find_command

MORE_THAN_A_PIPE = bytes(2 << 20)


def start(box, *args, **streams):
    return subprocess.Popen(["hdfs", "dfs", *args], env=box.env, cwd=box.env["L"], **streams)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_put_is_quiet_and_keeps_the_old_file(box, shared_cluster, stop):
    path = f"{box.env['D']}/f"
    shared_cluster.fs.write_bytes(path, b"old")
    with start(box, "-put", "-f", "-", path, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as put:
        put.stdin.write(MORE_THAN_A_PIPE)
        put.stdin.flush()
        put.send_signal(stop)
        assert (put.wait(), put.stderr.read()) == (128 + stop, b"")
    assert shared_cluster.fs.read_bytes(path) == b"old"
    shared_cluster.fs.write_bytes(path, b"the name is free again")


def test_an_interrupted_copy_leaves_no_local_draft(box, tmp_path):
    os.mkfifo(tmp_path / "source")
    with start(box, "-cp", f"file://{tmp_path}/source", f"file://{tmp_path}/target") as copy:
        with open(tmp_path / "source", "wb") as source:
            source.write(MORE_THAN_A_PIPE)
            source.flush()
            copy.send_signal(signal.SIGINT)
            assert copy.wait() == 130
        assert os.listdir(tmp_path) == ["source"]


def test_tail_follows_appends(box, shared_cluster):
    path = f"{box.env['D']}/log"
    shared_cluster.fs.write_bytes(path, b"first\n")
    with start(box, "-tail", "-f", "-s", "50", path, stdout=subprocess.PIPE) as tail:
        try:
            assert tail.stdout.readline() == b"first\n"
            with shared_cluster.fs.open(path, "a") as log:
                log.write("second\n")
            assert tail.stdout.readline() == b"second\n"
        finally:
            tail.terminate()


def test_a_long_transfer_shows_a_bar_on_a_terminal(box, tmp_path):
    os.mkfifo(tmp_path / "slow")
    (tmp_path / "sized").write_text("gives the bar a total")
    box.env["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    with start(box, "-put", "sized", "slow", box.env["D"], stderr=terminal) as put:
        shown = b""
        with open(tmp_path / "slow", "wb", buffering=0) as source:
            while b"put " not in shown:
                source.write(b"x")
                time.sleep(0.1)
                with suppress(BlockingIOError):
                    shown += os.read(screen, 1 << 16)
        assert put.wait() == 0
    os.close(screen)
    os.close(terminal)


def test_listing_loads_nothing_heavy(box):
    done = box.run(f"{sys.executable} -X importtime $(command -v hdfs) dfs -ls $D")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "shell.dfs.shell" in loaded
    assert not loaded & {"httpx", "fastapi", "rich", "numpy", "pyarrow", "mapreduce", "fsspec"}


def test_every_listed_command_is_declared_and_has_help():
    assert all(find_command(name) for names in MODULES.values() for name in names.split())
    assert all(command.action.__doc__ for command in current_commands())


def test_expunge_deletes_only_expired_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    recent = time.strftime("%y%m%d%H%M%S", time.localtime(time.time() - 600))
    for name in ("010203040506", recent, "Current/doomed", "notes"):
        (tmp_path / ".Trash" / name).mkdir(parents=True)
    Trash(LocalFileSystem(), interval_s=86400).expunge()
    kept, checkpoint, foreign = sorted(os.listdir(tmp_path / ".Trash"))
    assert (kept, foreign) == (recent, "notes")
    assert os.listdir(tmp_path / ".Trash" / checkpoint) == ["doomed"]


def test_a_clusters_trash_cannot_be_turned_off_and_empties_itself():
    with minidoop.LocalCluster(datanodes=1, settings={"fs.trash.interval": "1s"}) as own:
        own.fs.write_bytes("/f", b"data")
        command = ["hdfs", "dfs", "-D", "fs.trash.interval=0", "-rm", "/f"]
        done = subprocess.run(command, env=own.env, capture_output=True, text=True, check=True)
        assert "/.Trash/Current/f" in done.stderr
        assert wait_until(lambda: own.fs.listdir(".Trash") == [], 30)
