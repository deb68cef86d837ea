"""Runs a job in the driver's main thread, which spares starting a worker."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import NoReturn

from mapreduce.driver.executors.base import Executor, own_host_names
from mapreduce.driver.executors.task_log import TaskLog, copying_output
from mapreduce.driver.side_files import SideFile
from mapreduce.driver.workspace import Workspace
from mapreduce.inheritance.process import (
    restoring_environment,
    restoring_generators,
    restoring_process,
)
from mapreduce.scheduling.slots import Slot
from mapreduce.worker.attempts import REPORT_INTERVAL_S, Event, run_attempt
from mapreduce.worker.setup import set_up_process, task_variables
from mapreduce.worker.tasks import Assignment, Plan, Task


class _Killed(BaseException):
    pass


@contextmanager
def _surviving_exit() -> Iterator[None]:
    """Have `os._exit` end the attempt, as it would in a worker, and not the driver."""
    real_exit, driver = os._exit, os.getpid()

    def exit_attempt(status: int) -> NoReturn:
        if os.getpid() != driver:  # a process that the task has forked
            real_exit(status)
        raise SystemExit(status)

    os._exit = exit_attempt
    try:
        yield
    finally:
        os._exit = real_exit


@contextmanager
def _as_in_a_worker(plan: Plan, assignment: Assignment, has_user_code: bool) -> Iterator[None]:
    """Give the task what a worker would, except for copies of the script's variables."""
    if has_user_code:
        with restoring_process(), restoring_generators(), _surviving_exit():
            set_up_process(plan, assignment)
            yield
    else:  # the driver's other threads may be using its generators
        with restoring_environment():
            os.environ.update(task_variables(plan.conf, assignment.kind))
            yield


class UberExecutor(Executor):
    """While `poll` is busy with an attempt, another thread calls `supervise` with its news."""

    name = "uber"

    def __init__(self, supervise: Callable[[list[Event]], None], *, user_code: bool) -> None:
        self._supervise, self._has_user_code = supervise, user_code
        self._assignment: Assignment | None = None
        self._verdict: Exception | None = None
        self._log, self._slots = TaskLog(), [Slot("driver", own_host_names())]

    def prepare(self, plan: Plan, files: list[SideFile], workspace: Workspace) -> str:
        self._plan = plan
        return workspace.uri

    def launch(self, slot: Slot, assignment: Assignment) -> None:
        self._assignment, self._log = assignment, TaskLog()

    def poll(self, timeout_s: float) -> list[Event]:
        if self._assignment is None:
            return []
        news: list[Event] = []
        done = threading.Event()
        watcher = threading.Thread(
            target=copy_context().run, args=(self._supervise_until, news, done)
        )
        old_handler = signal.signal(signal.SIGUSR1, self._interrupt)
        watcher.start()
        plan, assignment = self._plan, self._assignment
        isolation = _as_in_a_worker(plan, assignment, self._has_user_code)
        try:
            with suppress(_Killed), copying_output(self._log), isolation:
                outcome = run_attempt(Task(plan, assignment), news.append)
                news.append(outcome._replace(log=self._log.contents()))
        finally:
            self._assignment = None
            done.set()
            watcher.join()
            signal.signal(signal.SIGUSR1, old_handler)
        if self._verdict:
            raise self._verdict
        return news

    def log(self, attempt_id: str) -> bytes:
        return self._log.contents()

    def kill(self, attempt_id: str) -> bytes:
        main = threading.main_thread()
        # If the main thread asks, it is not inside `poll`, and the signal has no handler.
        if self._assignment and threading.current_thread() is not main:
            signal.pthread_kill(main.ident or 0, signal.SIGUSR1)
        return self._log.contents()

    def close(self) -> None:
        self._assignment = None

    def _supervise_until(self, news: list[Event], done: threading.Event) -> None:
        try:
            while not done.wait(REPORT_INTERVAL_S):
                self._supervise([news.pop(0) for _ in range(len(news))])
        except Exception as error:
            self._verdict = error
            self.kill("")

    def _interrupt(self, *_: object) -> None:
        if self._assignment:
            self._assignment = None
            raise _Killed
