"""What the scheduler knows of tasks and their attempts."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mapreduce.history import Kind, Locality, State
from mapreduce.scheduling.slots import Slot

MIN_LOCALITY_WAIT_S, MAX_LOCALITY_WAIT_S = 1.0, 3.0
_MIN_WORK_S = 1.0
"""Less work than this says too little about how fast an attempt is."""


class Policy(NamedTuple):
    max_attempts: int
    speculate: bool
    max_failed_percent: int = 0
    """Of the tasks, which the job may go on without once they have used up their attempts."""


@dataclass(eq=False)
class TaskState:
    kind: Kind
    index: int
    size: int = 0
    hosts: Sequence[str] = ()
    racks: Sequence[str] = ()
    attempts: list["Attempt"] = field(default_factory=list)
    winner: "Attempt | None" = None
    failures: int = 0
    waiting: bool = False
    given_up: bool = False
    output_checksum: int | None = None

    @property
    def running(self) -> list["Attempt"]:
        return [attempt for attempt in self.attempts if attempt.state == "RUNNING"]


@dataclass(eq=False)
class Attempt:
    id: str
    task: TaskState
    slot: Slot
    locality: Locality
    speculative: bool
    started_s: float
    active_s: float
    finished_s: float | None = None
    state: State = "RUNNING"
    progress: float = 0.0
    working_s: float | None = None
    """When its worker's start-up ended. Whoever runs the attempt sets this."""


class Phase:
    """All maps, or all reducers."""

    def __init__(self, tasks: list[TaskState], policy: Policy) -> None:
        self.tasks, self.policy = tasks, policy
        self.done = self.given_up = 0
        self.total_s = 0.0  # that the winning attempts worked
        self.longest_startup_s = 0.0
        self.total_size = 0
        self.without_backup: OrderedDict[Attempt, None] = OrderedDict()
        """The running attempts of tasks that have had no backup, the oldest first."""
        # A task waits in a queue for each of its hosts and racks, and in the one for anywhere.
        self._queues: dict[tuple[Locality, str], deque[TaskState]] = defaultdict(deque)
        for task in reversed(tasks):
            self.enqueue(task)

    def enqueue(self, task: TaskState) -> None:
        task.waiting = True
        for host in task.hosts:
            self._queues["data-local", host].appendleft(task)
        for rack in task.racks:
            self._queues["rack-local", rack].appendleft(task)
        self._queues["other", ""].appendleft(task)

    def first(
        self, locality: Locality = "other", places: Iterable[str] = ("",)
    ) -> TaskState | None:
        for place in places:
            queue = self._queues[locality, place]
            while queue and not queue[0].waiting:
                queue.popleft()
            if queue:
                return queue[0]
        return None

    def tally(self, attempt: Attempt, sign: int) -> None:
        self.done += sign
        working_s = attempt.working_s or attempt.started_s
        self.total_s += sign * ((attempt.finished_s or 0) - working_s)
        self.longest_startup_s = max(self.longest_startup_s, working_s - attempt.started_s)
        self.total_size += sign * attempt.task.size

    def locality_wait_s(self) -> float:
        """Return how long an idle slot leaves a map to the busy slots beside its data.

        It is the time of a usual task, within which a sound slot would come free.
        """
        usual_s = self.total_s / self.done if self.done else MAX_LOCALITY_WAIT_S
        return min(max(usual_s, MIN_LOCALITY_WAIT_S), MAX_LOCALITY_WAIT_S)

    def is_worth_a_backup(self, attempt: Attempt, now_s: float) -> bool:
        """Go by how long the tasks that have finished took. Start-up is slow only if it hangs."""
        expected_s = self.total_s * max(1 / self.done, attempt.task.size / max(1, self.total_size))
        elapsed_s = now_s - (attempt.working_s or attempt.started_s + 2 * self.longest_startup_s)
        remaining_s = elapsed_s * (1 / max(attempt.progress, 0.01) - 1)
        # An attempt that has reported no progress may be about to end, so it is given longer.
        patience_s = max(_MIN_WORK_S, expected_s if attempt.progress else 2 * expected_s)
        is_late = elapsed_s > patience_s and elapsed_s + remaining_s > 3 * expected_s
        return is_late and remaining_s > expected_s
