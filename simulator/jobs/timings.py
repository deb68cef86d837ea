"""What a recorded job's attempts would have taken with the machine to themselves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from mapreduce.history import AttemptHistory, JobHistory, Kind

_CPU_BOUND = 0.6
"""Tasks that used this share of the CPU time open to them are taken to want all of it. The
rest went to the driver and the datanodes, which more slots would not make any faster."""
_LONGEST_DISPATCH_S = 1
"""A slot that stayed idle for longer was waiting for local work."""
_SHORTEST_S = 0.001


def node_of(attempt: AttemptHistory) -> str:
    return attempt.get("node", "")


def _times_s(attempt: AttemptHistory) -> tuple[float, float, float]:
    """Return when an attempt started, began to work and ended."""
    started, ended = attempt["started_ms"], attempt["finished_ms"] or attempt["started_ms"]
    working = min(max(started, attempt.get("working_ms", started)), ended)
    return started / 1000, working / 1000, ended / 1000


class _Startup(NamedTuple):
    """From when a slot could take an attempt until the attempt began to work."""

    attempt: AttemptHistory
    turn: int
    """How many attempts its worker had run before."""
    start_s: float
    end_s: float


class _Contention:
    """A clock that runs slower whenever more cores are wanted than there are."""

    def __init__(self, demands: Iterable[tuple[float, float, float]], cores: int | None) -> None:
        """Each demand is a start, an end, and the cores wanted in between."""
        changes = sorted(c for start, end, n in demands for c in ((start, n), (end, -n)))
        self._times_s, steps = np.array(changes).T
        speeds = 1 / (steps.cumsum()[:-1] / (cores or np.inf)).clip(1)
        self._readings_s = np.append(0, (np.diff(self._times_s) * speeds).cumsum())

    def between(self, start_s: float, end_s: float) -> float:
        first, last = np.interp([start_s, end_s], self._times_s, self._readings_s)
        return float(last - first)


class Timings:
    def __init__(self, job: JobHistory, slow: Mapping[str, float], cores: int | None) -> None:
        """`slow` has the factors of the slow nodes. All the attempts shared `cores`."""
        self._attempts, self._slow = job["attempts"], slow
        self._by_task: dict[tuple[Kind, int], list[AttemptHistory]] = defaultdict(list)
        for attempt in self._attempts:
            self._by_task[attempt["kind"], attempt["task"]].append(attempt)
        self._startups = self._find_startups()
        self._cold = {each.attempt["id"] for each in self._startups if not each.turn}
        # First suppose that every attempt wanted a core, to learn which of them did.
        self._busy: dict[Kind, float] = {"map": 1, "reduce": 1}
        self._contention = _Contention(self._demands(), cores)
        self._busy = {kind: self._share_of_a_core(kind) for kind in self._busy}
        self._contention = _Contention(self._demands(), cores)

        self.task_startup_s, self.worker_startup_s = self._startup_costs_s()
        times_s = [time_s for attempt in self._attempts for time_s in _times_s(attempt)]
        self.before_s = max(0, min(times_s) - job["started_ms"] / 1000)
        self.after_s = max(0, (job["finished_ms"] or 0) / 1000 - max(times_s))

    def work(self, winner: AttemptHistory) -> tuple[float, float]:
        """Return the seconds that a task's work takes on a sound node, and its CPU seconds."""
        started_s, working_s, ended_s = _times_s(winner)
        busy = self._busy[winner["kind"]]
        between = self._contention.between if busy == 1 else lambda start, end: end - start
        if (factor := self._factor(winner)) == 1:
            seconds = between(working_s, ended_s)
        else:  # a slow node stretches the start-up too, but the record counts that as work
            startup_s = self.task_startup_s + (winner["id"] in self._cold) * self.worker_startup_s
            seconds = between(started_s, ended_s) / factor - startup_s
        seconds = max(_SHORTEST_S, seconds)
        return seconds, seconds * busy

    def wasted_s(self, winner: AttemptHistory) -> float:
        """Return the time of a task's earlier attempts, unless a slow node explains them."""
        attempts = self._by_task[winner["kind"], winner["task"]]
        earlier = [each for each in attempts[: attempts.index(winner)] if self._factor(each) == 1]
        return sum(ended_s - started_s for started_s, _, ended_s in map(_times_s, earlier))

    def _factor(self, attempt: AttemptHistory) -> float:
        return self._slow.get(node_of(attempt), 1)

    def _find_startups(self) -> list[_Startup]:
        maps_ended_s = max(_times_s(each)[2] for each in self._attempts if each["kind"] == "map")
        startups = []
        last: dict[str, _Startup] = {}
        for attempt in self._attempts:
            started_s, working_s, _ = _times_s(attempt)
            turn, before = 0, last.get(attempt["slot"])
            if before and before.attempt["state"] != "KILLED":
                turn, ready_s = before.turn + 1, _times_s(before.attempt)[2]
                if attempt["kind"] == "reduce":
                    ready_s = max(ready_s, maps_ended_s)
                if not attempt.get("speculative") and 0 < started_s - ready_s < _LONGEST_DISPATCH_S:
                    started_s = ready_s
            last[attempt["slot"]] = startup = _Startup(attempt, turn, started_s, working_s)
            startups.append(startup)
        return startups

    def _startup_costs_s(self) -> tuple[float, float]:
        """Return what every task takes to start, and what each worker takes besides.

        A worker starts before its first attempt. Before its second, it imports the libraries that
        the first one did. Only the later attempts show a task's start-up alone.
        """
        sound = [each for each in self._startups if self._factor(each.attempt) == 1]
        by_turn: tuple[list[float], ...] = [], [], []
        for each in sound or self._startups:
            by_turn[min(each.turn, 2)].append(self._contention.between(each.start_s, each.end_s))
        first, second, later = by_turn
        early_s = [fmean(seconds) for seconds in (first, second) if seconds]
        task_s = fmean(later) if later else min(early_s) if second else 0
        return task_s, max(0, sum(seconds - task_s for seconds in early_s))

    def _demands(self) -> list[tuple[float, float, float]]:
        starting = [(s.start_s, s.end_s, 1 / self._factor(s.attempt)) for s in self._startups]
        return starting + [
            (*_times_s(each)[1:], self._busy[each["kind"]] / self._factor(each))
            for each in self._attempts
        ]

    def _share_of_a_core(self, kind: Kind) -> float:
        won = [a for a in self._attempts if a["kind"] == kind and a["state"] == "SUCCEEDED"]
        cpu_s = sum(attempt.get("cpu_ms", 0) for attempt in won) / 1000
        spans = [(*_times_s(attempt)[1:], self._factor(attempt)) for attempt in won]
        open_s = sum(self._contention.between(start, end) / factor for start, end, factor in spans)
        wall_s = sum((end - start) / factor for start, end, factor in spans)
        return 1 if cpu_s > _CPU_BOUND * open_s else cpu_s / max(_SHORTEST_S, wall_s)
