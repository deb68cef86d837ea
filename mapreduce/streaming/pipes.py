"""Feeding a child process and draining it at once, so that no full pipe can stop either."""

import fcntl
import os
import selectors
import sys
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

from mapreduce.streaming.launch import Child

_PIPE_BYTES = 1 << 20
_READ_BYTES = 1 << 18
_TRICKLE_BYTES = 1 << 15
_TRICKLE_PAUSE_S = 0.002
_CHECK_INTERVAL_S = 0.02


class Pipes:
    def __init__(
        self,
        child: Child,
        source: Iterator[memoryview],
        on_errors: Callable[[bytes], None],
        on_activity: Callable[[], None],
    ) -> None:
        process, self._stdin, self._childs_end = child
        assert process.stdout and process.stderr
        self._child, self._source = process, source
        self._stdout, self._stderr = process.stdout, process.stderr
        self._on_errors, self._on_activity = on_errors, on_activity
        self._unsent = memoryview(b"")
        self._given = self._consumed = 0  # bytes taken from the source, and read by the child
        self._selector = selectors.PollSelector()
        for pipe in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(pipe.fileno(), False)
            event = selectors.EVENT_WRITE if pipe is self._stdin else selectors.EVENT_READ
            self._selector.register(pipe, event)
            if sys.platform == "linux":
                with suppress(OSError):  # a user's pipes have a quota
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def output(self, *, failure_is_final: bool) -> Iterator[bytes]:
        """Yield standard output to its end, which the child's own children may still hold open."""
        while self._selector.get_map() or self._consumed < self._given:
            status = self._child.poll()
            if status is not None and (self._stdout.closed or (status and failure_is_final)):
                break
            ready = {key.fileobj for key, _ in self._selector.select(_CHECK_INTERVAL_S)}
            moved = self._send() if self._stdin in ready else 0
            if self._stderr in ready:
                self._on_errors(errors := self._receive(self._stderr))
                moved += len(errors)
            if self._stdout in ready:
                yield (chunk := self._receive(self._stdout))
                moved += len(chunk)
            if self._has_read_more() or moved:
                self._on_activity()
            if 0 < moved < _TRICKLE_BYTES:
                # Waking for each of the child's small writes would cost as much as the child does.
                time.sleep(_TRICKLE_PAUSE_S)
        self._child.wait()
        if not self._stderr.closed:
            with suppress(BlockingIOError):
                self._on_errors(os.read(self._stderr.fileno(), _PIPE_BYTES))

    def share_consumed(self) -> float:
        """Return how much of the input so far the child has read."""
        return self._consumed / max(1, self._given)

    def _send(self) -> int:
        while not self._unsent:
            if (more := next(self._source, None)) is None:
                self._close(self._stdin)
                return 0
            self._unsent = more
            self._given += len(more)
        try:
            sent = os.write(self._stdin.fileno(), self._unsent)
        except BlockingIOError:
            return 0
        self._unsent = self._unsent[sent:]
        return sent

    def _has_read_more(self) -> bool:
        """A slow child may take minutes over what the pipe holds."""
        answer = fcntl.ioctl(self._childs_end, termios.FIONREAD, bytes(4))
        waiting = len(self._unsent) + int.from_bytes(answer, sys.byteorder)
        before, self._consumed = self._consumed, self._given - waiting
        return self._consumed > before

    def _receive(self, pipe: IO[bytes]) -> bytes:
        if not (data := os.read(pipe.fileno(), _READ_BYTES)):
            self._close(pipe)
        return data

    def _close(self, pipe: IO[bytes]) -> None:
        self._selector.unregister(pipe)
        pipe.close()
