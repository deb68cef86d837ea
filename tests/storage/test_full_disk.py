"""A cluster on a small disk of its own, which fills up."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

import minidoop
from minidoop.cluster.control import Cluster
from minidoop.config import Configuration
from tests.storage.support import STEADY, fails_with, noise, put
from tests.waiting import eventually

MIB = 1 << 20


@pytest.fixture
def disk(tmp_path, monkeypatch):
    mount = ["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a tmpfs needs root, on Linux")
    monkeypatch.setenv("MINIDOOP_HOME", str(tmp_path / "home"))
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.fixture
def cluster(disk):
    cluster = Cluster(Configuration.load())
    try:
        cluster.start(STEADY | {"dfs.namenode.http-address": "127.0.0.1:0"})
        yield cluster
    finally:
        cluster.stop(kill=True)


def fill(disk):
    with suppress(OSError), open(disk / "filler", "ab", 0) as filler:
        while True:
            filler.write(bytes(MIB))
    assert shutil.disk_usage(disk).free == 0


def test_a_disk_that_another_program_keeps_full_still_starts_reads_and_deletes(
    disk, cluster, command
):
    fs = minidoop.connect()
    put(fs, "/kept", data := noise(MIB))
    names = [f"/many/{number:0200}" for number in range(150)]
    for name in names:
        fs.makedirs(name)
    for kill in (False, True):
        cluster.stop(kill=kill)
        fill(disk)
        command("minidoop start --port 0")
        for name in names[kill::2]:
            fill(disk)
            fs.delete(name)
    assert fs.listdir("/many") == [] and fs.read_bytes("/kept") == data

    with fails_with("ENOSPC", "namenode's disk is full"):
        fs.mkdir("/new")
    fs.delete("/kept")
    eventually(lambda: shutil.disk_usage(disk).free > 2 * MIB)
    os.unlink(disk / "filler")
    put(fs, "/new", data)
    assert fs.read_bytes("/new") == data


def test_a_first_start_on_a_full_disk_gives_the_cause_and_works_once_there_is_room(disk, command):
    fill(disk)
    message = command("minidoop start --port 0 --datanodes 1", status=1)
    assert "No space left on device" in message and message.count("\n") == 1
    os.unlink(disk / "filler")
    try:
        command("minidoop start --port 0 --datanodes 1")
        put(minidoop.connect(), "/f", b"data")
    finally:
        command("minidoop stop")


def test_freed_space_is_used_before_any_heartbeat_has_told_of_it(disk, cluster):
    cluster.stop()
    cluster.save_settings({"dfs.namenode.http-address": "127.0.0.1:0"})
    fill(disk)
    Cluster(Configuration.load({"dfs.heartbeat.interval": "1h"})).start()
    os.unlink(disk / "filler")
    fs = minidoop.connect()
    assert fs.disk_usage().remaining == 0
    put(fs, "/f", b"data")
    assert fs.read_bytes("/f") == b"data"


def test_a_put_that_does_not_fit_gives_its_space_back(disk, cluster):
    fs = minidoop.connect()
    put(fs, "/old", b"old")
    free = shutil.disk_usage(disk).free
    with pytest.raises(OSError, match=r"no room|No space|full"):
        put(fs, "/big", bytes(48 * MIB))
    fs.delete("/old")
    eventually(lambda: shutil.disk_usage(disk).free > free - MIB)
    put(fs, "/fits", data := noise(4 * MIB))
    assert fs.read_bytes("/fits") == data
