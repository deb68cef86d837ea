"""Running a function in a copy of this process, which takes its changes with it when it ends."""

import mmap
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

import psutil

T = TypeVar("T")
_RESULT_BYTES = 4 << 20


def in_child(function: Callable[[], T]) -> T:
    """Return what `function` returns. If its process ends before that, this one ends likewise."""
    flush_output()
    with mmap.mmap(-1, _RESULT_BYTES) as result:
        if not (child := fork()):
            run_and_exit(lambda: pickle.dump(function(), result))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status < 0:
            with suppress(OSError):  # SIGKILL has no handler
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        if status or not result[0]:
            os._exit(status)
        value: T = pickle.load(result)
        return value


def fork() -> int:
    with warnings.catch_warnings(action="ignore"):  # of a thread that Arrow's allocator has
        return os.fork()


def run_and_exit(function: Callable[[], object]) -> NoReturn:
    try:
        function()
        os._exit(0)
    except (EOFError, ConnectionError):  # the driver has gone
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def flush_output() -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(ValueError):  # a task has closed it
            stream.flush()


def threads_and_files() -> tuple[int, int]:
    """Count what a fork does not copy: a child has none of the threads, and shares the files."""
    process = psutil.Process()
    return process.num_threads(), process.num_fds()
