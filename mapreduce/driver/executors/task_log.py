"""What an attempt printed."""

import codecs
import io
import os
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO

from minidoop.host.buffers import Buffer

MAX_LOG_BYTES = 128 << 10


class TaskLog:
    """Keeps the beginning and the end, which is where a cause is."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0
        self._lock = threading.Lock()

    def write(self, data: bytes) -> None:
        with self._lock:
            self._kept += data
            if len(self._kept) > 2 * MAX_LOG_BYTES:
                self._trim()

    def contents(self) -> bytes:
        with self._lock:
            self._trim()
            gap = b"\n[%d bytes left out]\n" % self._dropped if self._dropped else b""
            return bytes(self._kept[: MAX_LOG_BYTES // 2] + gap + self._kept[MAX_LOG_BYTES // 2 :])

    def _trim(self) -> None:
        if (excess := len(self._kept) - MAX_LOG_BYTES) > 0:
            del self._kept[MAX_LOG_BYTES // 2 : MAX_LOG_BYTES // 2 + excess]
            self._dropped += excess


class PipedLog:
    """What a worker and its children print. It is kept outside, and outlives them."""

    def __init__(self, *, echo: bool) -> None:
        """With `echo`, it is also copied to this process's stdout and stderr."""
        self._log, self._lock = TaskLog(), threading.Lock()
        self._echoes = [_Echo(sys.stdout), _Echo(sys.stderr)] if echo else [None]
        self._outlets: dict[int, _Echo | None] = {}

    @contextmanager
    def inlets(self) -> Iterator[tuple[int, int]]:
        """Lend the descriptors for a new process's stdout and stderr."""
        inlets = []
        for echo in self._echoes:
            outlet, inlet = os.pipe()
            os.set_blocking(outlet, False)
            self._outlets[outlet] = echo
            inlets.append(inlet)
            threading.Thread(target=self._drain, args=(outlet,), daemon=True).start()
        try:
            yield inlets[0], inlets[-1]
        finally:
            for inlet in inlets:
                os.close(inlet)

    def contents(self) -> bytes:
        for outlet in list(self._outlets):
            self._read(outlet)
        return self._log.contents()

    def clear(self) -> None:
        self._log = TaskLog()

    def _drain(self, outlet: int) -> None:
        poller = select.poll()
        poller.register(outlet, select.POLLIN)
        while outlet in self._outlets:
            poller.poll()
            self._read(outlet)
        os.close(outlet)

    def _read(self, outlet: int) -> None:
        with self._lock, suppress(BlockingIOError):
            if outlet not in self._outlets:
                return
            self._log.write(data := os.read(outlet, 1 << 20))
            if not data:
                del self._outlets[outlet]
            elif echo := self._outlets[outlet]:
                echo.write(data)


class _Echo:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: bytes) -> None:
        with suppress(OSError, ValueError):  # a closed terminal must not hold up the task
            print(self._decoder.decode(data), end="", file=self.stream, flush=True)


class _Tee(io.RawIOBase):
    def __init__(self, log: TaskLog, echo: TextIO) -> None:
        self._log, self._echo = log, _Echo(echo)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._echo.stream.fileno()

    def write(self, data: Buffer, /) -> int:
        self._log.write(written := bytes(data))
        self._echo.write(written)
        return len(written)


@contextmanager
def copying_output(log: TaskLog) -> Iterator[None]:
    """Copy to `log` what this process prints."""
    out, err = (
        io.TextIOWrapper(_Tee(log, stream), "utf-8", "surrogateescape", write_through=True)  # type: ignore[type-var]
        for stream in (sys.stdout, sys.stderr)
    )
    with redirect_stdout(out), redirect_stderr(err):
        yield
