"""Moving bytes from one file to another, with a progress bar when that takes a while."""

import fcntl
import io
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Self, TextIO

from shell.dfs.entry import Entry

if TYPE_CHECKING:
    from rich.progress import Progress

CHUNK_SIZE = 1 << 20
_SMALL_CHUNK_SIZE = 1 << 16
_BAR_DELAY_S = 1.0

Write = Callable[[memoryview], object]


def pump(source: io.RawIOBase, write: Write, expected_size: int = CHUNK_SIZE) -> int:
    """Pass all of `source` to `write`, through one buffer. Return the number of bytes."""
    buffer = memoryview(bytearray(max(min(expected_size, CHUNK_SIZE), _SMALL_CHUNK_SIZE)))
    total = 0
    while count := source.readinto(buffer):
        write(buffer[:count])
        total += count
    return total


def widen_pipe(stream: TextIO) -> None:
    """If `stream` is a pipe, let a whole chunk pass at once, which saves many context switches."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, CHUNK_SIZE)


def standard_input() -> io.RawIOBase:
    widen_pipe(sys.stdin)
    return io.FileIO(sys.stdin.fileno(), closefd=False)


class Transfer:
    """All the bytes that one command moves, on any number of threads."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._expected = self._done = 0
        self._cancelled = False
        self._lock = threading.Lock()
        self._bar: Progress | None = None
        self._bar_due_s = time.monotonic() + _BAR_DELAY_S if sys.stderr.isatty() else float("inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def expect(self, size: int) -> None:
        self._expected += size

    def cancel(self) -> None:
        """Make every thread's next `advance` raise, so that each drops the file it is writing."""
        self._cancelled = True

    def send_file(self, source: Entry, write: Write) -> None:
        def write_and_count(data: memoryview) -> None:
            self.advance(len(data))
            write(data)

        with source.fs.reader(source.path) as file:
            pump(file, write_and_count, source.status.length)

    def advance(self, size: int) -> None:
        """Count bytes that are about to be written."""
        if self._cancelled:
            raise KeyboardInterrupt
        with self._lock:
            self._done += size
            # A pipe or a terminal has no size to show progress against.
            if self._expected and time.monotonic() >= self._bar_due_s:
                bar = self._bar = self._bar or _start_bar(self._label)
                bar.update(bar.task_ids[0], completed=self._done, total=self._expected)


def _start_bar(label: str) -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        label,
        progress.BarColumn(),
        progress.DownloadColumn(binary_units=True),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(label)
    bar.start()
    return bar
