"""What the driver asks of an executor."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from mapreduce import pickling
from mapreduce.errors import JobError
from mapreduce.inheritance import snapshot
from mapreduce.runtime.attempts import Event
from mapreduce.runtime.scheduler import Slot
from mapreduce.runtime.side_files import SideFile
from mapreduce.runtime.tasks import Assignment, Plan
from mapreduce.runtime.workspace import Workspace

LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})


def own_host_names() -> frozenset[str]:
    return LOOPBACK_NAMES | {socket.gethostname()}


def pack_job(plan: Plan) -> bytes:
    with _explaining_refusal():
        return snapshot.take(plan, plan.own_packages)


def pack(value: object) -> bytes:
    with _explaining_refusal():
        return pickling.dumps(value)


@contextmanager
def _explaining_refusal() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise JobError(
            f"The job cannot be sent to its workers: {error}. Open files and connections "
            "in a mapper's or reducer's setup method, not at the top of the script"
        ) from None


class Executor(ABC):
    name: str

    @abstractmethod
    def prepare(self, plan: Plan, files: list[SideFile], workspace: Workspace) -> None:
        """Make the job and its side files available to its tasks."""

    @abstractmethod
    def slots(self) -> list[Slot]:
        """Return the places where an attempt can run, busy or not."""

    @abstractmethod
    def launch(self, slot: Slot, assignment: Assignment) -> None: ...

    @abstractmethod
    def poll(self, timeout_s: float) -> list[Event]:
        """Wait for news. Every attempt that is not killed ends in `Succeeded` or `Failed`."""

    @abstractmethod
    def kill(self, attempt_id: str) -> bytes:
        """Stop an attempt, and return its log."""

    @abstractmethod
    def close(self) -> None: ...
