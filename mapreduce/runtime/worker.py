"""A worker process: runs the attempts that it is sent, each as if it were the first."""

import gc
import os
import pickle
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import mapreduce.api  # noqa: F401  (before a script's directory can shadow it)
from mapreduce.inheritance import rebuilding
from mapreduce.inheritance.modules import own_modules
from mapreduce.inheritance.process import restoring_process
from mapreduce.runtime.attempts import Event, failure, run_attempt
from mapreduce.runtime.executors.worker_process import WorkerSetup
from mapreduce.runtime.task_environment import task_variables
from mapreduce.runtime.tasks import Assignment, Plan, Task
from minidoop.allocator import keep_freed_memory

_LARGE_JOB_BYTES = 1 << 20


@contextmanager
def _own_directory(side_files: str | None, attempt_id: str) -> Iterator[None]:
    """Work among links to the side files, where attempts cannot disturb each other."""
    if side_files is None:
        yield
        return
    os.mkdir(directory := os.path.join(os.path.dirname(side_files), attempt_id))
    for entry in os.scandir(side_files):
        os.symlink(entry.path, os.path.join(directory, entry.name))
    os.chdir(directory)
    os.environ["PWD"] = directory
    yield
    shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _own_modules(packages: frozenset[str]) -> Iterator[None]:
    """Have the next attempt make the job's modules anew, free of this one's variables."""
    before = sys.modules.copy()
    yield
    for name in own_modules(sys.modules.keys() - before.keys(), packages):
        del sys.modules[name]
    sys.modules.update(before)


@contextmanager
def _own_output() -> Iterator[None]:
    """Pass on each line at once, since the process may be killed at any moment."""
    sys.stdout, sys.stderr = streams = [
        os.fdopen(number, "w", 1, "utf-8", "surrogateescape", closefd=False) for number in (1, 2)
    ]
    yield
    for stream in streams:
        with suppress(ValueError):  # the task has closed it
            stream.flush()


class _Worker:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def serve(self) -> None:
        setup: WorkerSetup = self._connection.recv()
        shipped = [setup.side_files] if setup.side_files else []
        sys.path[:] = dict.fromkeys([*setup.import_path, *shipped, *sys.path])
        while True:
            attempt_id, assignment = self._connection.recv()
            sys.argv = setup.argv[:]
            with _own_modules(setup.own_packages):
                with (
                    restoring_process(),
                    _own_directory(setup.side_files, attempt_id),
                    _own_output(),
                ):
                    event = self._run(setup, attempt_id, assignment)
                self._connection.send(event)
            if len(setup.plan) > _LARGE_JOB_BYTES:
                gc.collect()  # modules refer to themselves, so their copies would pile up

    def _run(self, setup: WorkerSetup, attempt_id: str, packed: bytes) -> Event:
        try:
            # What the imports do to the process has been done in the driver, and perhaps undone.
            with restoring_process():
                plan: Plan = rebuilding.load(setup.plan)
            assignment: Assignment = pickle.loads(packed)
            plan.process_state.apply(assignment.kind, assignment.number)
            os.environ.update(task_variables(plan.conf, assignment.kind))
            task = Task(plan, assignment)
        except (Exception, SystemExit) as error:
            return failure(attempt_id, error)
        return run_attempt(task, self._report)

    def _report(self, event: Event) -> None:
        with suppress(ConnectionError):
            self._connection.send(event)


def main() -> None:
    os.set_inheritable(channel := int(sys.argv[1]), False)
    worker = _Worker(Connection(channel))
    gc.freeze()
    keep_freed_memory()
    with suppress(EOFError, ConnectionError):
        worker.serve()


if __name__ == "__main__":
    main()
