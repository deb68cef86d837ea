"""Unpacking a job's archives, inside their directory and within a limit."""

import os
import sys
import zipfile
import zlib
from typing import IO, TYPE_CHECKING

from mapreduce.errors import JobError
from minidoop.config import Configuration

# Extraction filters came with 3.11.4, and Debian 12 has 3.11.2.
if TYPE_CHECKING or sys.version_info >= (3, 11, 4):
    import tarfile
else:
    from backports import tarfile

MAX_BYTES = "minidoop.job.archive.max-bytes"
MAX_ENTRIES = 1_000_000


class _Budget:
    def __init__(self, conf: Configuration) -> None:
        self._limit = conf.get_size(MAX_BYTES, 8 << 30)
        self._bytes = self._entries = 0

    def spend(self, name: str, size: int) -> None:
        self._bytes += size
        self._entries += 1
        if os.path.isabs(name) or ".." in name.split("/"):
            raise ValueError(f"its entry {name!r} lies outside its directory")
        if self._bytes > self._limit:
            raise ValueError(f"it expands to more than {MAX_BYTES}={self._limit}")
        if self._entries > MAX_ENTRIES:
            raise ValueError(f"it has more than {MAX_ENTRIES} entries")


def unpack(file: IO[bytes], name: str, directory: str, conf: Configuration) -> None:
    budget = _Budget(conf)
    os.mkdir(directory)
    try:
        if name.lower().endswith((".zip", ".jar", ".egg", ".whl")):
            _unzip(file, directory, budget)
        else:
            _untar(file, directory, budget)
    except (ValueError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).partition(":\n")[0]
        raise JobError(f"Cannot unpack {name}, a zip or tar archive: {cause}") from None


def _unzip(file: IO[bytes], directory: str, budget: _Budget) -> None:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            budget.spend(entry.filename, entry.file_size)
        for entry in archive.infolist():
            os.chmod(archive.extract(entry, directory), 0o700)


def _untar(file: IO[bytes], directory: str, budget: _Budget) -> None:
    with tarfile.open(fileobj=file) as archive:
        for entry in archive:
            budget.spend(entry.name, entry.size)
            archive.extract(entry, directory, filter="data")
