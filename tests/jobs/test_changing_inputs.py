"""An input that changes while its job runs is read as it was listed, or fails the job."""

import os

import pytest

from mapreduce import CombineTextInputFormat, Job, JobError, NLineInputFormat, TextInputFormat
from minidoop.filesystem.local import LocalFileSystem

SETTINGS = {
    "mapreduce.job.ubertask.enable": True,
    "mapreduce.map.maxattempts": 1,
    "mapreduce.input.fileinputformat.split.maxsize": 8,
}
OLD = b"old\n" * 6


def run_changing(fs, directory, change, input_format=TextInputFormat):
    """Return the output of a job during whose first record `change` is called."""
    path, changes = f"{directory}/in", [change]
    with fs.create(path, block_size=10) as file:
        file.write(OLD)

    def mapper(offset, line):
        if changes:
            changes.pop()(fs, path)
        yield line, None

    job = Job(mapper=mapper, input_format=input_format, conf=SETTINGS)
    job.run(fs.qualify(path), fs.qualify(f"{directory}/out"), verbose=False)
    return fs.read_bytes(f"{directory}/out/part-r-00000")


def append(fs, path):
    with fs.append(path) as file:
        file.write(b"new\n" * 5)


def replace(fs, path):
    fs.write_bytes(path, b"new\n" * 6)


def cut_and_refill(fs, path):
    fs.truncate(path, 20)
    append(fs, path)


def overwrite_in_place(fs, path):
    with open(path, "r+b") as file:
        file.write(b"new\n" * 6)
    os.utime(path, (0, 0))  # the clock may not have ticked since it was written


@pytest.mark.parametrize("change", [replace, cut_and_refill])
@pytest.mark.parametrize("reading", [TextInputFormat, NLineInputFormat, CombineTextInputFormat])
def test_other_contents_fail_the_job(fs, workdir, change, reading):
    with pytest.raises(JobError, match=f"changed or replaced since it was listed.*{workdir}/in"):
        run_changing(fs, workdir, change, reading)
    assert fs.listdir(workdir) == ["in"]


@pytest.mark.parametrize("change", [replace, append, overwrite_in_place])
def test_any_change_of_a_local_file_fails_the_job(tmp_path, change):
    with pytest.raises(JobError, match="changed or replaced since it was listed"):
        run_changing(LocalFileSystem(), tmp_path, change)


def test_what_is_appended_in_the_dfs_is_left_out(fs, workdir):
    assert run_changing(fs, workdir, append) == OLD


def test_new_times_and_modes_are_no_change(fs, workdir):
    def touch(fs, path):
        fs.set_times(path, modified_ms=1)
        fs.chmod(path, 0o600)

    assert run_changing(fs, workdir, touch) == OLD
