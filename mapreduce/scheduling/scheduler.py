"""Which attempt runs where and when, and what is redone after a failure or a loss."""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile

from mapreduce.history import Kind, Locality, State
from mapreduce.scheduling.slots import Slot, SlotPool
from mapreduce.scheduling.tasks import Attempt, Phase, Policy, TaskState

MIN_STRAGGLE_S = 3.0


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
        self._phases: dict[Kind, Phase] = {
            "map": Phase(maps, policies["map"]),
            "reduce": Phase(reduces, policies["reduce"]),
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

    @property
    def all_started(self) -> bool:
        return not any(phase.first() for phase in self._phases.values())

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
        for slot in pool.worth_offering(now_s, phase.locality_wait_s()):
            if task := self._next(phase, slot, pool.hosts_to_wait_for(slot, now_s)):
                started.append(self._start(task, slot, now_s))
        # Nothing is gained by waiting if no slot is beside the task's data.
        while pool.free and (task := phase.first()) and pool.hosts.isdisjoint(task.hosts):
            started.append(self._start(task, next(iter(pool.free)), now_s))
        for attempt in self.overdue(now_s):
            if phase.is_worth_a_backup(attempt, now_s) and (
                spare := pool.for_backup(attempt.slot, attempt.task.hosts)
            ):
                del phase.without_backup[attempt]
                started.append(self._start(attempt.task, spare, now_s))
        return started

    def overdue(self, now_s: float) -> list[Attempt]:
        """Return the attempts whose progress decides whether they get a backup now."""
        phase = self._phases[self.current_kind]
        if not (phase.policy.speculate and phase.done and self._slots.free) or phase.first():
            return []
        least_s = max(MIN_STRAGGLE_S, phase.total_s / phase.done)
        return list(takewhile(lambda each: now_s - each.started_s > least_s, phase.without_backup))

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
        for loser in useless if attempt.speculative else ():
            self._slots.note_beaten(loser.slot, attempt.slot)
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

    def _next(self, phase: Phase, slot: Slot, reserved: Collection[str]) -> TaskState | None:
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
        if not any(each.speculative for each in task.attempts):
            self._phases[task.kind].without_backup[attempt] = None
        self._slots.take(slot, is_distant=locality in ("rack-local", "other"))
        return attempt

    def _end(self, attempt: Attempt, state: State, now_s: float) -> None:
        attempt.state, attempt.finished_s = state, now_s
        del self.running[attempt.id], self._by_activity[attempt]
        self._phases[attempt.task.kind].without_backup.pop(attempt, None)
        self._slots.release(attempt.slot)

    def _retry(self, task: TaskState) -> None:
        if not (task.winner or task.running):
            self._phases[task.kind].enqueue(task)
            self._slots.offer_to_all()
