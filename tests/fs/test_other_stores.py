"""Stores that fsspec offers with fewer guarantees than S3's."""

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile

from minidoop.config import Configuration
from minidoop.fs import resolve


class PlainStore(MemoryFileSystem):
    """It reads each range by name, as FTP does, and its `mv` takes no options, like SFTP's."""

    protocol = "plain"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("plain://"))

    def _open(self, path, mode="rb", **options):
        if mode != "rb":
            return super()._open(path, mode, **options)
        return RangeFile(self, path, block_size=2)

    def mv(self, old, new):
        self.store[new] = self.store.pop(old)


class RangeFile(AbstractBufferedFile):
    def _fetch_range(self, start, end):
        return self.fs.store[self.path].getvalue()[start:end]


fsspec.register_implementation("plain", PlainStore, clobber=True)


@pytest.mark.parametrize("scheme", ["plain", "local"])
def test_an_open_reader_never_continues_in_a_replacement(scheme, tmp_path):
    fs, path = resolve(f"{scheme}://{tmp_path}/f", Configuration())
    fs.write_bytes(path, b"old" * 9)
    with fs.reader(path) as file:
        assert file.read(3) == b"old"
        fs.write_bytes(path, b"new" * 9)
        with pytest.raises(OSError, match="replaced since it was opened"):
            file.read(20)


def test_no_store_makes_a_missing_bucket():
    fs, path = resolve("plain://typo/a/f", Configuration())
    with pytest.raises(OSError, match="The bucket typo does not exist"):
        fs.write_bytes(path, b"")
    assert not fs.exists("/")
