"""A worker process: runs the attempts that it is sent, each as if it were the first.

A child of the worker loads the job, and forks for each attempt. If loading has started threads or
opened files, which a fork would not copy, that child runs one attempt itself and is replaced.
"""

import gc
import io
import os
import pickle
import shutil
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module, invalidate_caches
from multiprocessing.connection import Connection

from mapreduce.inheritance import rebuilding
from mapreduce.inheritance.modules import own_modules, places
from mapreduce.inheritance.process import restoring_process, set_environment
from mapreduce.worker.attempts import Event, failure, run_attempt
from mapreduce.worker.forking import flush_output, in_child, threads_and_files
from mapreduce.worker.setup import WorkerSetup, set_up_process
from mapreduce.worker.tasks import Assignment, Plan, Task
from minidoop.config.configuration import AUTOSTART_VARIABLE

_BUFFERED_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


class _Worker:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._setup: WorkerSetup = connection.recv()
        self._driver: int = connection.recv()

    def serve(self) -> None:
        setup = self._setup
        shipped = [setup.side_files] if setup.side_files else []
        sys.path[:] = dict.fromkeys([*setup.import_path, *shipped, *sys.path])
        sys.argv = setup.argv
        invalidate_caches()  # of directories that the warm process has listed, perhaps hours ago
        set_environment(setup.environment)
        while True:
            if setup.has_user_code:
                in_child(self._load_and_fork)
            else:  # our own code keeps nothing from one attempt to the next
                with restoring_process():
                    self._run(rebuilding.load(setup.plan), *self._connection.recv())

    def _load_and_fork(self) -> None:
        attempt_id, assignment = self._connection.recv()
        before = threads_and_files()
        try:
            self._enter_directory(f"{attempt_id}.imports")
            # What the imports do to the process has been done in the driver, and perhaps undone.
            with restoring_process():
                plan: Plan = rebuilding.load(self._setup.plan)
        except (Exception, SystemExit) as error:
            self._finish(failure(attempt_id, error))
            return
        # A task that interrupts its parent means the program that started it.
        signal.signal(signal.SIGINT, lambda number, _: os.kill(self._driver, number))
        while threads_and_files() == before:
            gc.freeze()  # a collection would write to, and so copy, every page of objects
            libraries = in_child(partial(self._run, plan, attempt_id, assignment))
            attempt_id, assignment = self._connection.recv()
            for name in libraries:  # the next attempts will want them too
                with suppress(Exception), restoring_process():
                    import_module(name)
        self._run(plan, attempt_id, assignment)

    def _run(self, plan: Plan, attempt_id: str, packed: bytes) -> list[str]:
        """Run an attempt, report its end, and return the libraries to import for the next."""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        directory, before, libraries = self._enter_directory(attempt_id), set(sys.modules), []
        environment = set(os.environ.items())
        try:
            assignment: Assignment = pickle.loads(packed)
            set_up_process(plan, assignment)
            event: Event = run_attempt(Task(plan, assignment), self._report)
            imported = [name for name in sys.modules.copy() if name not in before]
            own = own_modules(imported, plan.own_packages)
            # A library may have read the task's own variables, which an earlier import would miss.
            if all(name == AUTOSTART_VARIABLE for name, _ in os.environ.items() ^ environment):
                libraries = [name for name in imported if name not in own]
            self._refuse_edited(path for module in own.values() for path in places(module))
            if self._setup.has_user_code:
                _flush_open_files()
        except Exception as error:
            event = failure(attempt_id, error)
        if directory:
            shutil.rmtree(directory, ignore_errors=True)
        self._finish(event)
        return libraries

    def _enter_directory(self, name: str) -> str | None:
        """Work among links to the side files, where attempts cannot disturb each other."""
        if (side_files := self._setup.side_files) is None:
            return None
        os.mkdir(directory := os.path.join(os.path.dirname(side_files), name))
        for entry in os.scandir(side_files):
            os.symlink(entry.path, os.path.join(directory, entry.name))
        os.chdir(directory)
        os.environ["PWD"] = directory
        return directory

    def _refuse_edited(self, paths: Iterable[str]) -> None:
        """A module that only tasks import is read by each, and all must get the same code."""
        for path in paths:
            is_own = path.startswith(tuple(self._setup.import_path)) and os.path.isfile(path)
            if is_own and self._setup.made_s < os.path.getmtime(path) <= time.time():
                raise ValueError(
                    f"{path} has changed since the job began. Import it before `run`, "
                    "and tasks get it as it was then"
                )

    def _report(self, event: Event) -> None:
        with suppress(ConnectionError):
            self._connection.send(event)

    def _finish(self, event: Event) -> None:
        flush_output()
        self._connection.send(event)


def _flush_open_files() -> None:
    """The process ends without closing what the attempt has left open."""
    for file in gc.get_objects():
        if type(file) in _BUFFERED_FILES:
            with suppress(ValueError):  # it is closed
                file.flush()


def serve(connection: Connection) -> None:
    """Run one job's attempts, until the driver hangs up."""
    _Worker(connection).serve()
