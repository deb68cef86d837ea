"""Which attempt runs where and when, and what is redone after a failure or a loss."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from mapreduce.history import Kind, Locality, State
from mapreduce.scheduling.slots import Slot, SlotPool

MIN_STRAGGLE_S = 3.0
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

    @property
    def has_had_backup(self) -> bool:
        return any(attempt.speculative for attempt in self.attempts)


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


class _Phase:
    """All maps, or all reducers."""

    def __init__(self, tasks: list[TaskState], policy: Policy) -> None:
        self.tasks, self.policy = tasks, policy
        self.done = self.given_up = 0
        self.total_s = 0.0  # that the winning attempts worked
        self.longest_startup_s = 0.0
        self.total_size = 0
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

    def is_worth_a_backup(self, attempt: Attempt, now_s: float) -> bool:
        """Go by how long the tasks that have finished took. Start-up is slow only if it hangs."""
        expected_s = self.total_s * max(1 / self.done, attempt.task.size / max(1, self.total_size))
        elapsed_s = now_s - (attempt.working_s or attempt.started_s + 2 * self.longest_startup_s)
        remaining_s = elapsed_s * (1 / max(attempt.progress, 0.01) - 1)
        # An attempt that has reported no progress may be about to end, so it is given longer.
        patience_s = max(_MIN_WORK_S, expected_s if attempt.progress else 2 * expected_s)
        is_late = elapsed_s > patience_s and elapsed_s + remaining_s > 3 * expected_s
        return is_late and remaining_s > expected_s


class Scheduler:
    def __init__(
        self,
        job_id: str,
        maps: list[TaskState],
        reducers: int,
        policies: dict[Kind, Policy],
        timeout_s: float,
    ) -> None:
        self._prefix = "attempt" + job_id.removeprefix("job")
        self._timeout_s = timeout_s
        reduces = [TaskState("reduce", index) for index in range(reducers)]
        self._phases: dict[Kind, _Phase] = {
            "map": _Phase(maps, policies["map"]),
            "reduce": _Phase(reduces, policies["reduce"]),
        }
        self._rack_of = {
            host: rack for task in maps for host, rack in zip(task.hosts, task.racks, strict=False)
        }
        self._slots = SlotPool()
        self._by_activity: OrderedDict[Attempt, None] = OrderedDict()  # the longest silent first
        self._hosts_with_losses: set[frozenset[str]] = set()
        self.attempts: dict[str, Attempt] = {}
        self.running: dict[str, Attempt] = {}
        """In the order in which they started."""

    def tasks(self, kind: Kind) -> list[TaskState]:
        return self._phases[kind].tasks

    def is_done(self, kind: Kind) -> bool:
        phase = self._phases[kind]
        return phase.done + phase.given_up == len(phase.tasks)

    @property
    def finished(self) -> bool:
        return self.is_done("map") and self.is_done("reduce")

    @property
    def current_kind(self) -> Kind:
        return "reduce" if self.is_done("map") else "map"

    def progress(self, kind: Kind) -> float:
        phase = self._phases[kind]
        if not phase.tasks:
            return float(kind == "map")
        best: dict[TaskState, float] = defaultdict(float)
        for attempt in self.running.values():
            if attempt.task.kind == kind:
                best[attempt.task] = max(best[attempt.task], min(attempt.progress, 0.99))
        return (phase.done + phase.given_up + sum(best.values())) / len(phase.tasks)

    def assign(self, slots: Sequence[Slot], now_s: float) -> list[Attempt]:
        """Return the attempts to start on those of `slots` that are free.

        Give the same `slots` object until they change, and the cost follows what has happened.
        """
        phase, pool = self._phases[self.current_kind], self._slots
        pool.update(slots)
        started = []
        for slot in pool.worth_offering(now_s):
            if task := self._next(phase, slot, pool.hosts_to_wait_for(slot, now_s)):
                started.append(self._start(task, slot, now_s))
        # Nothing is gained by waiting if no slot is beside the task's data.
        while pool.free and (task := phase.first()) and pool.hosts.isdisjoint(task.hosts):
            started.append(self._start(task, next(iter(pool.free)), now_s))
        for attempt in self.overdue(now_s):
            if phase.is_worth_a_backup(attempt, now_s) and (
                spare := pool.free_apart_from(attempt.slot)
            ):
                started.append(self._start(attempt.task, spare, now_s))
        return started

    def overdue(self, now_s: float) -> list[Attempt]:
        """Return the attempts whose progress decides whether they get a backup now."""
        kind = self.current_kind
        phase = self._phases[kind]
        if not (phase.policy.speculate and phase.done and self._slots.free) or phase.first():
            return []
        least_s = max(MIN_STRAGGLE_S, phase.total_s / phase.done)
        old = takewhile(lambda each: now_s - each.started_s > least_s, self.running.values())
        return [each for each in old if each.task.kind == kind and not each.task.has_had_backup]

    def progressed(self, attempt: Attempt, fraction: float, now_s: float) -> None:
        attempt.progress, attempt.active_s = fraction, now_s
        self._by_activity.move_to_end(attempt)

    def stalled(self, now_s: float) -> list[Attempt]:
        attempts = self._by_activity if self._timeout_s > 0 else ()
        return list(takewhile(lambda each: now_s - each.active_s > self._timeout_s, attempts))

    def succeeded(self, attempt: Attempt, now_s: float, checksum: int = 0) -> list[Attempt]:
        """Make a running attempt its task's winner. Return the attempts that must now be killed.

        `checksum` is of a map's output.
        """
        task = attempt.task
        self._end(attempt, "SUCCEEDED", now_s)
        attempt.progress, task.winner = 1.0, attempt
        self._phases[task.kind].tally(attempt, +1)
        useless = task.running
        if task.output_checksum not in (None, checksum):
            # The mapper is not deterministic. Mixing its two runs could lose or repeat records.
            for reduce in self.tasks("reduce"):
                self._redo(reduce)
                useless += reduce.running
        task.output_checksum = checksum
        if task.kind == "map" and self.is_done("map"):
            self._slots.offer_to_all()
        return useless

    def output_lost(self, attempt: Attempt) -> bool:
        """Return whether a map attempt whose output is gone has yet to be reported as `failed`.

        Once a host has left, or has lost output twice, all its other maps are redone too.
        """
        if attempt is not attempt.task.winner:
            return False
        host = attempt.slot.hosts
        if host in self._hosts_with_losses or not host <= self._slots.hosts:
            for task in self.tasks("map"):
                if task.winner and task.winner.slot.hosts == host and task is not attempt.task:
                    self._redo(task)
        self._hosts_with_losses.add(host)
        return True

    def nodes_lost(self, hosts: set[str]) -> list[Attempt]:
        """Redo the maps whose output was on these hosts. Return the attempts that ran there.

        The caller reports those as `killed`.
        """
        for task in self.tasks("map") if not self.is_done("reduce") else ():
            if task.winner and not task.winner.slot.hosts.isdisjoint(hosts):
                self._redo(task)
        return [each for each in self.running.values() if not each.slot.hosts.isdisjoint(hosts)]

    def killed(self, attempt: Attempt, now_s: float) -> None:
        """End a running attempt through no fault of its task."""
        self._end(attempt, "KILLED", now_s)
        self._retry(attempt.task)

    def failed(self, attempt: Attempt, now_s: float) -> bool:
        """End a running attempt, or disown a winner. Return whether the job can go on."""
        task, phase = attempt.task, self._phases[attempt.task.kind]
        task.failures += 1
        may_retry = task.failures < phase.policy.max_attempts
        if attempt is task.winner:
            self._redo(task)
            attempt.state = "FAILED"
        else:
            self._end(attempt, "FAILED", now_s)
            if not (may_retry or task.running):
                return self._give_up(task)
            self._retry(task)
        return may_retry or bool(task.running)

    def _give_up(self, task: TaskState) -> bool:
        """Return whether the job can go on without `task`."""
        phase = self._phases[task.kind]
        allowed = phase.policy.max_failed_percent * len(phase.tasks) // 100
        # Some reducers may have read the output of a map that once succeeded, so all must.
        if phase.given_up == allowed or (task.kind == "map" and task.output_checksum is not None):
            return False
        task.given_up = True
        phase.given_up += 1
        self._slots.offer_to_all()
        return True

    def _redo(self, task: TaskState) -> None:
        """Forget that `task` has succeeded."""
        if task.winner:
            self._phases[task.kind].tally(task.winner, -1)
            task.winner.state, task.winner = "KILLED", None
            self._retry(task)

    def _next(self, phase: _Phase, slot: Slot, reserved: Collection[str]) -> TaskState | None:
        if task := phase.first("data-local", slot.hosts):
            return task
        for task in phase.first("rack-local", self._racks(slot)), phase.first():
            if task and not any(host in reserved for host in task.hosts):
                return task
        return None

    def _racks(self, slot: Slot) -> set[str]:
        if slot.rack:
            return {slot.rack}
        return {self._rack_of[host] for host in slot.hosts if host in self._rack_of}

    def _start(self, task: TaskState, slot: Slot, now_s: float) -> Attempt:
        locality: Locality = "other" if task.kind == "map" else ""
        if not slot.hosts.isdisjoint(task.hosts):
            locality = "data-local"
        elif not self._racks(slot).isdisjoint(task.racks):
            locality = "rack-local"
        name = f"{self._prefix}_{task.kind[0]}_{task.index:06}_{len(task.attempts)}"
        attempt = Attempt(name, task, slot, locality, not task.waiting, now_s, now_s)
        task.waiting = False
        task.attempts.append(attempt)
        self.attempts[name] = self.running[name] = attempt
        self._by_activity[attempt] = None
        self._slots.take(slot, is_distant=locality in ("rack-local", "other"))
        return attempt

    def _end(self, attempt: Attempt, state: State, now_s: float) -> None:
        attempt.state, attempt.finished_s = state, now_s
        del self.running[attempt.id], self._by_activity[attempt]
        self._slots.release(attempt.slot)

    def _retry(self, task: TaskState) -> None:
        if not (task.winner or task.running):
            self._phases[task.kind].enqueue(task)
            self._slots.offer_to_all()
