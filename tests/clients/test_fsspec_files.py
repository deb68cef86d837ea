"""Failed writes, files that are never closed, and fsspec's caches."""

import csv
import errno
import gc
import gzip
import random
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import fsspec
import pandas as pd
import pytest

from minidoop.client.reader import Reader

OLD = b"the old, whole file"
CACHES = ["blockcache", "filecache", "simplecache"]


@pytest.fixture
def path(fs, workdir):
    fs.write_bytes(f"{workdir}/f", OLD)
    return f"{workdir}/f"


@pytest.fixture
def store(shared_cluster):
    return fsspec.filesystem("minidoop")


OPENERS = {
    "fsspec.open": lambda store, path, *a, **k: fsspec.open(f"minidoop://{path}", *a, **k),
    "fs.open": lambda store, path, *a, **k: store.open(path, *a, **k),
    "closing": lambda store, path, *a, **k: closing(store.open(path, *a, **k)),
}


@pytest.mark.parametrize("opener", OPENERS.values(), ids=list(OPENERS))
@pytest.mark.parametrize("mode", ["wb", "w", "ab"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_write_is_saved_whole_or_not_at_all(opener, mode, compression, store, fs, path):
    data = b"new" if "b" in mode else "new"
    with pytest.raises(KeyError), opener(store, path, mode, compression=compression) as file:
        file.write(data)
        raise KeyError
    del file
    assert fs.read_bytes(path) == OLD
    with opener(store, path, mode, compression=compression) as file:
        file.write(data)
    saved = fs.read_bytes(path).removeprefix(OLD if "a" in mode else b"")
    assert (gzip.decompress(saved) if compression else saved) == b"new"


class Unwritable:
    def __str__(self):
        raise ValueError

    __reduce__ = __repr__ = __str__


PANDAS = {
    "csv": lambda frame, uri: frame.to_csv(uri, chunksize=1),
    "compressed csv": lambda frame, uri: frame.to_csv(uri, chunksize=1, compression="gzip"),
    "zipped csv": lambda frame, uri: frame.to_csv(uri, chunksize=1, compression="zip"),
    "gzip's option": lambda frame, uri: frame[:1].to_csv(
        uri, compression={"method": "gzip", "compresslevel": 99}
    ),
    "pickle": lambda frame, uri: frame.to_pickle(uri),
    "feather": lambda frame, uri: frame.to_feather(uri),
    "parquet": lambda frame, uri: frame.to_parquet(uri),
    "parquet's option": lambda frame, uri: frame[:1].to_parquet(uri, row_group_size=0),
    "parquet's codec": lambda frame, uri: frame[:1].to_parquet(uri, compression="typo"),
    "parquet's version": lambda frame, uri: frame[:1].to_parquet(uri, version="typo"),
}


@pytest.mark.parametrize("write", PANDAS.values(), ids=list(PANDAS))
def test_a_frame_that_cannot_be_written_keeps_the_old_file(write, fs, path):
    with pytest.raises(Exception):  # noqa: B017
        write(pd.DataFrame({"a": [1, Unwritable()]}), f"minidoop://{path}")
    gc.collect()
    assert fs.read_bytes(path) == OLD


def test_an_unrelated_error_drops_nothing(store, fs, path):
    file = store.open(path, "w")
    file.write("closed by a handler")
    try:
        raise KeyError
    except KeyError:
        file.close()
    assert fs.read_bytes(path) == b"closed by a handler"
    with suppress(KeyError), ExitStack() as stack:
        stack.callback(store.write_text, path, "a report of the error")
        raise KeyError
    assert fs.read_bytes(path) == b"a report of the error"


def test_a_transaction_leaves_out_a_file_that_failed(store, fs, path):
    with store.transaction:
        with suppress(KeyError), store.open(path, "w") as file:
            file.write("ne")
            raise KeyError
        store.pipe(f"{path}2", b"whole")
    assert fs.read_many([path, f"{path}2"]) == [OLD, b"whole"]


@pytest.mark.parametrize("mode", ["wb", "w"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_an_unclosed_file_in_a_cycle_is_saved_whole(mode, compression, store, fs, path):
    cycle = [store.open(path, mode, compression=compression)]
    cycle[0].write(b"new" if "b" in mode else "new")
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert (gzip.decompress if compression else bytes)(fs.read_bytes(path)) == b"new"


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_an_unclosed_file_goes_by_how_its_statement_ends(compression, store, fs, path):
    with pytest.warns(match="Not saved"), pytest.raises(csv.Error):
        csv.writer(store.open(path, "w", compression=compression)).writerows([[1], 2])
    assert fs.read_bytes(path) == OLD
    csv.writer(store.open(path, "w", compression=compression)).writerows([[1]])
    assert (gzip.decompress if compression else bytes)(fs.read_bytes(path)) == b"1\r\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_text_has_one_byte_order_mark(encoding, compression, store, fs, path):
    for mode in "wa":
        with store.open(path, mode, encoding=encoding, compression=compression) as file:
            file.write(mode)
    assert (gzip.decompress if compression else bytes)(fs.read_bytes(path)) == "wa".encode(encoding)


UNCLOSED = """
import fsspec, sys, pandas
store, top = fsspec.filesystem("minidoop"), sys.argv[1]

def write_all(prefix):
    for name, data in {"wb": b"new", "w": "new", "wb.gz": b"new", "w.gz": "new"}.items():
        options = {"mode": name.partition(".")[0], "compression": "infer"}
        for file in (
            store.open(f"{top}/{prefix}-1{name}", **options),
            fsspec.open(f"minidoop://{top}/{prefix}-2{name}", **options).open(),
        ):
            file.write(data)
            yield file

for file in write_all("collected"):
    pass
del file
held = list(write_all("held"))
try:
    pandas.DataFrame({"a": [1]}).to_parquet(f"minidoop://{top}/f", version="typo")
except ValueError as error:
    kept_as_by_a_notebook = error
store.start_transaction()
store.pipe(f"{top}/uncommitted", b"new")
assert sys.argv[2] == "well"
"""


@pytest.mark.parametrize("ending, saved", [("well", 16), ("badly", 8)])
def test_an_unclosed_file_is_saved_unless_the_program_fails(ending, saved, fs, workdir, path):
    done = subprocess.run([sys.executable, "-c", UNCLOSED, workdir, ending], capture_output=True)
    assert b"Exception ignored" not in done.stderr
    files = {name: fs.read_bytes(f"{workdir}/{name}") for name in fs.listdir(workdir)}
    assert files.pop("f") == OLD
    texts = [gzip.decompress(data) if ".gz" in name else data for name, data in files.items()]
    assert texts == [b"new"] * saved, (list(files), done.stderr)


def test_a_copy_that_fails_keeps_the_old_file(store, fs, path, tmp_path, monkeypatch):
    class Interrupting(fsspec.Callback):
        def relative_update(self, inc=1):
            raise KeyError

    def fail(*_):
        raise OSError(errno.EIO, "unreadable")

    (local := tmp_path / "f").write_bytes(b"local")
    fs.write_bytes(f"{path}2", b"other")
    with monkeypatch.context() as patch:
        patch.setattr(Reader, "readinto", fail)
        for attempt in (
            lambda: store.put_file(str(local), path, callback=Interrupting()),
            lambda: store.pipe(path, "not bytes"),
            lambda: store.cp(f"{path}2", path),
            lambda: store.get(path, str(local)),
        ):
            with pytest.raises((KeyError, TypeError, OSError)):
                attempt()
    assert (fs.read_bytes(path), local.read_bytes()) == (OLD, b"local")


def cached(cache, directory, path, mode="rb"):
    options = {cache: {"cache_storage": str(directory), "skip_instance_cache": True}}
    return fsspec.open(f"{cache}::minidoop://{path}", mode, **options)


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("size", [0, 100_000])
def test_a_cache_is_written_and_read_through(cache, size, fs, path, tmp_path):
    data = random.Random(1).randbytes(size)
    with cached(cache, tmp_path, path, "wb") as file:
        file.write(data)
    assert fs.read_bytes(path) == data
    for offset in (size // 2, 0):
        with cached(cache, tmp_path, path) as file:
            file.seek(offset)
            assert file.read() == data[offset:]


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("mode", ["wb", "w"])
def test_a_failed_write_through_a_cache_keeps_the_old_file(cache, mode, fs, path, tmp_path):
    with pytest.raises(KeyError), cached(cache, tmp_path, path, mode) as file:
        file.write(b"ne" if "b" in mode else "ne")
        raise KeyError
    assert fs.read_bytes(path) == OLD
    with cached(cache, tmp_path, path) as file:
        assert file.read() == OLD


def test_only_a_cached_write_that_failed_is_dropped(store, fs, path, tmp_path):
    cache = fsspec.filesystem("simplecache", fs=store, cache_storage=str(tmp_path))

    class Reporter(ExitStack):
        def __exit__(self, *_):
            with cache.open(f"{path}.report", "w") as report:
                report.write("whole")

    with pytest.raises(KeyError), Reporter(), cache.open(path, "w") as file:
        file.write("ne")
        raise KeyError
    assert fs.read_many([path, f"{path}.report"]) == [OLD, b"whole"]


@pytest.mark.parametrize("check_files", [False, True])
def test_a_block_cache_never_mixes_two_versions(check_files, store, fs, path, tmp_path):
    def opened():
        options = {"cache_storage": str(tmp_path), "skip_instance_cache": True}
        cache = fsspec.filesystem("blockcache", fs=store, check_files=check_files, **options)
        return cache.open(path, block_size=4)

    with opened() as file:
        assert file.read(2) == OLD[:2]
        fs.write_bytes(path, OLD.upper())
        assert file.read(8) == OLD[2:10]
    with pytest.raises(OSError, match="replaced since it was cached"):
        opened()
