"""Runs attempts in worker processes on this machine."""

import os
import sys
import time
from multiprocessing.connection import wait

from mapreduce.inheritance import snapshot
from mapreduce.runtime.attempts import Event
from mapreduce.runtime.executors.base import Executor, own_host_names, pack
from mapreduce.runtime.executors.worker_process import WorkerProcess, WorkerSetup
from mapreduce.runtime.side_files import SideFile, localize
from mapreduce.runtime.tasks import Assignment, Plan
from mapreduce.runtime.workspace import Workspace
from mapreduce.scheduling.slots import Slot


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class LocalExecutor(Executor):
    name = "local"

    def __init__(self, workers: int, *, echo: bool) -> None:
        """With `echo`, what tasks print also appears here."""
        self._echo = echo
        self._slots = [Slot(f"worker-{number + 1}", own_host_names()) for number in range(workers)]
        self._workers: dict[Slot, WorkerProcess] = {}

    def prepare(self, plan: Plan, files: list[SideFile], workspace: Workspace) -> None:
        directory = os.path.join(workspace.directory, "files") if files else None
        packed = snapshot.take(plan, plan.own_packages)
        if directory:
            localize(files, directory, plan.conf)
        import_path = [os.path.abspath(entry) for entry in sys.path]
        self._setup = WorkerSetup(
            packed, snapshot.has_user_code(plan), sys.argv, time.time(), import_path, directory
        )
        self._tidy_up = workspace.reclaim_command()

    def slots(self) -> list[Slot]:
        return self._slots

    def launch(self, slot: Slot, assignment: Assignment) -> None:
        if slot not in self._workers or not self._workers[slot].alive:
            self._workers[slot] = WorkerProcess(self._setup, self._tidy_up, echo=self._echo)
        self._workers[slot].start(assignment.attempt_id, pack(assignment))

    def poll(self, timeout_s: float) -> list[Event]:
        alive = [worker for worker in self._workers.values() if worker.alive]
        ready = wait([worker.connection for worker in alive], timeout_s)
        return [worker.receive() for worker in alive if worker.connection in ready]

    def kill(self, attempt_id: str) -> bytes:
        for worker in self._workers.values():
            if worker.attempt_id == attempt_id:
                worker.kill()
                return worker.log.contents()
        return b""

    def close(self) -> None:
        for worker in self._workers.values():
            worker.kill()
