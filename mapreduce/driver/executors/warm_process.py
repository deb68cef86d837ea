"""The driver's end of the warm process, which forks the workers of all of a program's jobs.

This module loads neither NumPy nor Arrow, so that the process can start while the driver does.
"""

import atexit
import os
import resource
import site
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from mapreduce.driver.executors.task_log import PipedLog
from mapreduce.errors import JobError
from mapreduce.inheritance.hashes import same_hashes

# There is a worker for each core already.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# How the names begin of the variables that the warm process reads as it starts.
_READ_AT_START = (
    *("PYTHON", "_PYTHON", "HOME", "LANG", "LC_", "LOCPATH", "OPENSSL_"),
    *("LD_", "DYLD_", "GLIBC_", "MALLOC_", "MIMALLOC_", "JE_", "ARROW_", "PYARROW_", "AWS_"),
    *("NPY_", "NUMPY_", "OPENBLAS_", "GOTO", "OMP_", "GOMP_", "KMP_", "MKL_", "VECLIB_"),
)
_EXIT_S = 1.0
_LIMITS = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]


def worker_environment() -> dict[str, str]:
    return {**_ONE_THREAD, **os.environ, **same_hashes()}


def _start_conditions(environment: Mapping[str, str]) -> object:
    """Return all that a process started now would take from this one, and a fork could not."""
    os.umask(umask := os.umask(0o077))
    libraries = filter(os.path.isdir, [*site.getsitepackages(), site.getusersitepackages()])
    return (
        {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)},
        (sys.executable, [*map(os.path.getmtime, libraries)]),  # which installing one changes
        (os.getuid(), os.geteuid(), os.getgid(), os.getegid(), os.getgroups(), umask),
        (os.nice(0), [*map(resource.getrlimit, _LIMITS)]),
        os.sched_getaffinity(0) if sys.platform == "linux" else None,
    )


class _WarmProcess:
    """It ends when `requests` has been closed and its workers have ended."""

    def __init__(self, environment: Mapping[str, str], conditions: object) -> None:
        self.conditions = conditions
        self.requests, theirs = socket.socketpair()
        self.log = PipedLog(echo=False)
        """Of its start-up."""
        with theirs, self.log.inlets() as (stdout, stderr):
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mapreduce.worker.warm", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )


_started: list[_WarmProcess] = []  # only the last takes requests
_lock = threading.Lock()


def warm_up() -> None:
    """Have the process start now, without waiting for it, since a job is about to need it."""
    with _lock:
        _warm_process(worker_environment())


def _warm_process(environment: Mapping[str, str]) -> _WarmProcess:
    """Start one for workers with this environment, unless the last one will do."""
    conditions = _start_conditions(environment)
    if not _started or _started[-1].conditions != conditions:
        for earlier in _started:
            earlier.requests.close()
        _started.append(_WarmProcess(environment, conditions))
    _started[:-1] = [earlier for earlier in _started[:-1] if earlier.process.poll() is None]
    return _started[-1]


class ForkedProcess:
    """A new worker, in this process's current directory. It leads a process group."""

    def __init__(self, environment: Mapping[str, str], files: Sequence[int]) -> None:
        """`files` become its connection, stdout and stderr."""
        self._news: Connection
        with _lock:
            for _ in range(2):  # the warm process may have been killed
                warm = _warm_process(environment)
                try:
                    self._request(warm.requests, files)
                    answer = self._news.recv()
                    break
                except (ConnectionError, EOFError):
                    self._news.close()
                    answer = warm.log.contents().decode(errors="replace") or "it was killed"
                    warm.conditions = None
        if isinstance(answer, str):
            raise JobError(f"Cannot start a worker process: {answer.rstrip()}")
        self.pid: int = answer

    def wait(self, timeout_s: float) -> None:
        self._news.poll(timeout_s)

    def exit_status(self) -> int | None:
        """Wait for the end. The status is unknown if the warm process has been killed."""
        with self._news, suppress(EOFError):
            return int(self._news.recv())
        return None

    def forget(self) -> None:
        self._news.close()

    def _request(self, requests: socket.socket, files: Sequence[int]) -> None:
        self._news, theirs = Pipe(duplex=False)
        with theirs:
            directory = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
            try:
                socket.send_fds(requests, [b"f"], [theirs.fileno(), directory, *files])
            finally:
                os.close(directory)


@atexit.register
def _stop() -> None:
    """Waiting makes what the workers have used part of what this process reports, as to `time`."""
    while _started:
        (warm := _started.pop()).requests.close()
        warm.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            warm.process.wait(_EXIT_S)
        warm.process.kill()


def _disown() -> None:
    """A fork of the driver starts its own, and must not keep its parent's alive."""
    global _lock
    _lock = threading.Lock()
    while _started:
        (warm := _started.pop()).requests.close()
        warm.process.poll()  # finds that it is no child, and so does not warn of it


os.register_at_fork(after_in_child=_disown)
