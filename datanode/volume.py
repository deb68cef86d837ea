"""Every write that a datanode makes to its disk, so that a test can stand in for the disk."""

import errno
import mmap
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ctypes import CDLL, addressof, c_char, c_int64

from minidoop.host import disk

_LARGE_WRITE = 1 << 20
_DIRECT = getattr(os, "O_DIRECT", 0)
_sync_file_range = getattr(CDLL(None), "sync_file_range", None)  # only Linux has it
_SYNC_FILE_RANGE_WRITE = 2


def _start_writeback(descriptor: int, offset: int, length: int) -> None:
    """Start writing to disk, so that `sync` has little to wait for; then close the file."""
    try:
        if length and _sync_file_range:
            _sync_file_range(descriptor, c_int64(offset), c_int64(length), _SYNC_FILE_RANGE_WRITE)
    finally:
        os.close(descriptor)


def _page_aligned(size: int) -> memoryview:
    buffer = bytearray(size + mmap.PAGESIZE)
    start = -addressof(c_char.from_buffer(buffer)) % mmap.PAGESIZE
    return memoryview(buffer)[start : start + size]


class Volume:
    def __init__(self) -> None:
        self._background = ThreadPoolExecutor(1, "writeback")

    def write(self, path: str, offset: int, data: bytes | memoryview) -> None:
        """Write at `offset`, making the file if need be."""
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            left, position = memoryview(data), offset
            while left:
                count = os.pwrite(descriptor, left, position)
                left, position = left[count:], position + count
        except OSError:
            os.close(descriptor)
            raise
        if len(data) < _LARGE_WRITE:
            _start_writeback(descriptor, offset, len(data))
        else:  # this waits while the disk's queue is full, and the pipeline should not
            self._background.submit(_start_writeback, descriptor, offset, len(data))

    def write_uncached(self, path: str, offset: int, data: memoryview) -> None:
        """As `write`, but around the page cache, where the system and the alignment allow."""
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | _DIRECT, 0o600)
            with open(descriptor, "wb", 0):
                aligned = _page_aligned(len(data))
                aligned[:] = data
                if os.pwrite(descriptor, aligned, offset) == len(data):
                    return
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        self.write(path, offset, data)

    def truncate(self, path: str, length: int) -> None:
        os.truncate(path, length)

    def sync(self, path: str) -> None:
        disk.sync_path(path)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path)

    def make_directory(self, path: str) -> None:
        os.makedirs(path, 0o700, exist_ok=True)
