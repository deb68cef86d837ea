"""The warm process: loads our code and its libraries once, and forks a worker for each request.

It never sees a user's job, so it has nothing to carry from one to the next. A request is a set of
file descriptors. The first of them is told the worker's process id and later its exit status, or
else why there is no worker.
"""

import encodings.idna  # noqa: F401
import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import NoReturn

# The unused imports are those that most tasks would otherwise repeat. They also come before a
# script's directory can shadow a library.
import numpy.random  # noqa: F401

import mapreduce.formats.stock  # noqa: F401
import minidoop.client.bulk
import minidoop.client.writer
import minidoop.cluster.autostart  # noqa: F401
from mapreduce.worker.forking import fork, run_and_exit
from mapreduce.worker.preloading import Preloader
from mapreduce.worker.process import Worker
from mapreduce.worker.rehearsal import rehearse
from minidoop.host.allocator import keep_freed_memory

_FILES_IN_REQUEST = 5


class _Forker:
    def __init__(self, requests: socket.socket) -> None:
        self._requests = requests
        self._listeners: dict[int, Connection] = {}  # by the workers' process ids
        self._signals, self._signals_inlet = socket.socketpair()
        self._preloader = Preloader()

    def serve(self) -> None:
        self._signals_inlet.setblocking(False)
        signal.set_wakeup_fd(self._signals_inlet.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        sources: list[socket.socket | int] = [self._signals, self._preloader.outlet, self._requests]
        while self._requests in sources or self._listeners:
            if self._signals in (ready := wait(sources)):
                self._signals.recv(4096)
                self._report_exits()
            elif self._requests not in ready:
                self._preloader.load()
            elif files := socket.recv_fds(self._requests, 1, _FILES_IN_REQUEST)[1]:
                self._fork(*files)
            else:
                sources.remove(self._requests)

    def _fork(self, news: int, *files: int) -> None:
        listener = Connection(news)
        try:
            if not (worker := fork()):
                run_and_exit(lambda: self._become_worker(listener, *files))
            self._listeners[worker] = listener
        except OSError as error:
            with listener, suppress(ConnectionError):
                listener.send(error.strerror)
        for file in files:
            os.close(file)

    def _become_worker(self, listener: Connection, directory: int, channel: int, *log: int) -> None:
        os.setsid()
        listener.send(os.getpid())  # only now is there a process group to kill
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for own_socket in self._requests, self._signals, self._signals_inlet:
            own_socket.close()
        for connection in listener, *self._listeners.values():
            connection.close()
        os.fchdir(directory)
        for number, file in enumerate(log, 1):
            os.dup2(file, number)
        for file in directory, self._preloader.outlet, *log:
            os.close(file)
        os.set_inheritable(channel, False)
        Worker(Connection(channel), self._preloader.ask).serve()

    def _report_exits(self) -> None:
        for worker in list(self._listeners):
            ended, status = os.waitpid(worker, os.WNOHANG)
            if ended:
                with self._listeners.pop(worker) as listener, suppress(ConnectionError):
                    listener.send(os.waitstatus_to_exitcode(status))


def main() -> NoReturn:
    os.chdir("/")  # or the driver's first directory could never be unmounted
    # Each line is passed on at once, since a worker may be killed at any moment.
    sys.stdout, sys.stderr = (
        os.fdopen(number, "w", 1, "utf-8", "surrogateescape", closefd=False) for number in (1, 2)
    )
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # or the rehearsal's files could be left
    rehearse()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # A task that interrupts its parent means the program that started it. Workers inherit this.
    driver = os.getppid()
    signal.signal(signal.SIGINT, lambda number, _: os.kill(driver, number))
    gc.freeze()
    keep_freed_memory()
    for number in 1, 2:  # the driver has a thread that reads these until they are closed
        os.dup2(0, number)
    run_and_exit(_Forker(socket.socket(fileno=int(sys.argv[1]))).serve)


if __name__ == "__main__":
    main()
