"""Buckets as the S3 console and Hadoop's S3A leave them."""

import multiprocessing

import pytest

from mapreduce import Job, JobError
from minidoop.config import Configuration
from minidoop.fs import resolve
from shell.main import run
from tests.formats.support import LOCAL

TREE = ["d/", "d/empty/", "d/g", "d/sub/", "d/sub/f"]
COMMANDS = {  # name: (keys before, commands, keys after)
    "remove": (TREE, ["-rm -r -skipTrash @/d"], []),
    "move": (TREE, ["-mv @/d @/e"], ["e/empty/", "e/g", "e/sub/f"]),
    "remove an empty directory": (["d/", "e/"], ["-rmdir @/d"], ["e/"]),
    "put into a new directory": ([], ["-mkdir @/d", "-put local @/d"], ["d/", "d/local"]),
    "put into an emptied one": (
        ["d/f"],
        ["-rm -skipTrash @/d/f", "-put local @/d"],
        ["d/", "d/local"],
    ),
    "put leaves no marker": ([], ["-put local @/d/e/f"], ["d/e/f"]),
}


@pytest.fixture
def dfs(s3, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "local").write_text("x\n")
    return lambda line: run("hdfs", ["dfs", *line.replace("@", s3.uri).split()])


@pytest.mark.parametrize("before, commands, after", COMMANDS.values(), ids=list(COMMANDS))
def test_directory_markers(before, commands, after, s3, dfs):
    s3.put(*before)
    assert [dfs(command) for command in commands] == [0] * len(commands)
    assert s3.objects() == after


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_makes_its_own_connection(s3):
    def read():
        assert resolve(s3.uri, Configuration())[0].read_bytes("/f") == b"x\n"

    s3.put("f")
    read()
    child = multiprocessing.get_context("fork").Process(target=read, daemon=True)
    child.start()
    child.join(timeout=60)
    assert child.exitcode == 0


def test_a_job_reads_past_markers_with_and_without_a_slash(s3, dfs):
    s3.put("in/", "in/a", "old/b")
    s3.put("old", data=b"")
    Job(conf=LOCAL).run([f"{s3.uri}/in", f"{s3.uri}/old"], f"{s3.uri}/out", verbose=False)
    assert dfs("-rm -r -skipTrash @/in @/old") == 0
    assert s3.objects() == ["out/_SUCCESS", "out/part-r-00000"]
    fs, path = resolve(f"{s3.uri}/out/part-r-00000", Configuration())
    assert fs.read_bytes(path) == b"0\tx\n0\tx\n"


@pytest.mark.slow
def test_workers_read_and_write_a_bucket(s3):
    s3.put("in/", "in/a", "in/b", "in/c")
    on_workers = {"fs.defaultFS": "file:///", "mapreduce.job.ubertask.enable": False}
    Job(conf=on_workers, reducers=2).run(f"{s3.uri}/in", f"{s3.uri}/out", verbose=False)
    fs, _ = resolve(s3.uri, Configuration())
    parts = [f"/{key}" for key in s3.objects() if not key.startswith("in/")]
    assert parts == ["/out/_SUCCESS", "/out/part-r-00000", "/out/part-r-00001"]
    assert b"".join(fs.read_many(parts)) == b"0\tx\n" * 3


def test_a_mistyped_bucket_is_named_and_not_made(s3, dfs, capsys):
    for command in ("-mkdir -p @-typo/a/b", "-mkdir @-typo", "-put local @-typo/f"):
        assert dfs(command) == 1
        assert f"The bucket {s3.name}-typo does not exist" in capsys.readouterr().err
    assert dfs("-ls @-typo/") == 1
    with pytest.raises(JobError, match="-typo does not exist"):
        Job(conf=LOCAL).run("local", f"{s3.uri}-typo/results/out", verbose=False)
    assert f"{s3.name}-typo" not in [each["Name"] for each in s3.client.list_buckets()["Buckets"]]


@pytest.mark.parametrize("key", ["d//f", "d/../f", "d/./f", "d/g?versionId=1"])
def test_a_key_that_is_not_a_path_is_neither_skipped_nor_taken_for_another(key, s3, dfs):
    s3.put("bystander", "d/g", key)
    assert dfs("-mv @/d @/e") == dfs("-rm -r -skipTrash @/d") == 1
    assert {"bystander", "d/g", key} <= set(s3.objects())
