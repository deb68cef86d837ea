"""Putting one directory in the place of another, on each kind of store."""

import itertools
import os
import threading
import uuid

import pytest

from mapreduce import Job, JobError
from minidoop.config import Configuration
from minidoop.filesystem import local
from minidoop.fs import resolve


def fill(fs, root):
    for name in "old/a", "old/sub/b", "old/_SUCCESS", "new/c", "new/d":
        fs.write_bytes(f"{root}/{name}", b"x")


@pytest.fixture(params=["file", "nfs", "memory", pytest.param("s3", marks=pytest.mark.slow)])
def store(request, tmp_path, monkeypatch):
    uri = f"memory:///{uuid.uuid4().hex}" if request.param == "memory" else f"file:{tmp_path}"
    if request.param == "nfs":
        monkeypatch.setattr(local, "_exchange", lambda first, second: False)
    if request.param == "s3":
        uri = f"{request.getfixturevalue('s3').uri}/top"
    fs, root = resolve(uri, Configuration())
    fill(fs, root)
    return fs, root


def test_only_the_new_files_are_left(store):
    fs, root = store
    fs.replace_directory(f"{root}/new", f"{root}/old")

    assert (fs.listdir(root), fs.listdir(f"{root}/old")) == (["old"], ["c", "d"])


def test_a_failure_leaves_the_old_files(store):
    fs, root = store
    with pytest.raises(FileNotFoundError):
        fs.replace_directory(f"{root}/missing", f"{root}/old")

    assert fs.listdir(root) == ["new", "old"]
    assert fs.listdir(f"{root}/old") == ["_SUCCESS", "a", "sub"]


@pytest.mark.parametrize(
    "store", ["memory", pytest.param("s3", marks=pytest.mark.slow)], indirect=True
)
@pytest.mark.parametrize("error", [ConnectionError, KeyboardInterrupt])
def test_a_copy_that_stops_at_any_step_is_undone(store, monkeypatch, error):
    fs, root = store
    old, new = ["_SUCCESS", "a", "sub/b"], ["c", "d"]

    def files(name):
        found = (each for top in fs.glob(f"{root}/{name}") for each in fs.tree(top))
        return [each.path.removeprefix(root).split("/", 2)[2] for each in found if not each.is_dir]

    def counted(call):
        def step(*names):
            # A kill here would leave one whole copy, and no marker on a part of one.
            now = files("old")
            assert now in (old, new) or (files("_replaced.*") == old and "_SUCCESS" not in now)
            if next(steps) == last_step:
                raise error
            call(*names)

        return step

    for name in "cp_file", "rm_file":
        monkeypatch.setattr(fs.store, name, counted(getattr(fs.store, name)))
    for last_step in range(2 * len(old) + len(new)):  # noqa: B007
        steps = itertools.count()
        with pytest.raises(error):
            fs.replace_directory(f"{root}/new", f"{root}/old")
        assert (fs.listdir(root), files("old")) == (["new", "old"], old)


def test_a_local_reader_never_finds_the_name_missing(tmp_path):
    fs, done, seen = local.LocalFileSystem(), threading.Event(), set()
    fs.write_bytes(tmp_path / "out/part", b"x")

    def watch():
        while not done.is_set():
            seen.add(os.path.isdir(tmp_path / "out"))

    (watcher := threading.Thread(target=watch)).start()
    try:
        for _ in range(20):
            fs.write_bytes(tmp_path / "new/part", b"x")
            fs.replace_directory(tmp_path / "new", tmp_path / "out")
    finally:
        done.set()
        watcher.join()

    assert seen == {True}


def test_the_dfs_keeps_the_mode_and_ends_a_writer_beneath(fs, workdir):
    fill(fs, workdir)
    fs.chmod(f"{workdir}/old", 0o700)
    late = fs.create(f"{workdir}/old/late")
    late.write(bytes(5 << 20))

    fs.replace_directory(f"{workdir}/new", f"{workdir}/old")

    with pytest.raises(OSError):
        late.close()
    assert (fs.listdir(workdir), fs.listdir(f"{workdir}/old")) == (["old"], ["c", "d"])
    assert fs.stat(f"{workdir}/old").mode == 0o700


def test_the_dfs_changes_nothing_if_either_half_is_refused(shared_cluster, fs, workdir):
    fill(fs, workdir)
    fs.chmod(workdir, 0o777)
    fs.makedirs(f"{workdir}/locked/new")
    for name in "new", "old", "locked/new":
        fs.chown(f"{workdir}/{name}", "guest")
    with shared_cluster.connect(user="guest") as guest:
        with pytest.raises(PermissionError, match="old/sub"):
            guest.check_replaceable(f"{workdir}/old")
        with pytest.raises(PermissionError, match="old/sub"):
            guest.replace_directory(f"{workdir}/new", f"{workdir}/old")
        fs.chown(f"{workdir}/old/sub", "guest")
        with pytest.raises(PermissionError, match="locked"):
            guest.replace_directory(f"{workdir}/locked/new", f"{workdir}/old")
    with pytest.raises(OSError, match="one that it holds"):
        fs.replace_directory(f"{workdir}/old/sub", f"{workdir}/old")

    assert fs.read_bytes(f"{workdir}/old/sub/b") == b"x"


@pytest.mark.slow
def test_a_job_overwrites_its_output_on_s3_and_spares_its_neighbours(s3):
    s3.put("in", "out/old", "out/_SUCCESS", "out2/other", "out.txt")
    job = Job(conf={"fs.defaultFS": "file:///"})
    with pytest.raises(JobError, match="holds the input"):
        job.run(f"s3a://{s3.name}/out/old", f"{s3.uri}/out/", overwrite=True, verbose=False)

    job.run(f"{s3.uri}/in", f"{s3.uri}/out/", overwrite=True, verbose=False)

    files = [key for key in s3.objects() if not key.endswith("/")]
    assert files == ["in", "out.txt", "out/_SUCCESS", "out/part-r-00000", "out2/other"]
