"""What a recorded job's attempts would have taken with the machine to themselves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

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
        self._cold, warm_s = self._startups()
        # First suppose that every attempt wanted a core, to learn which of them did.
        self._busy: dict[Kind, float] = {"map": 1, "reduce": 1}
        self._contention = _Contention(self._demands(), cores)
        self._busy = {kind: self._share_of_a_core(kind) for kind in self._busy}
        self._contention = _Contention(self._demands(), cores)

        self.task_startup_s = fmean(warm_s) if warm_s else 0
        sound = [each for each in self._cold if self._factor(each) == 1] or self._cold
        cold_s = fmean(self._contention.between(*_times_s(each)[:2]) for each in sound)
        self.worker_startup_s = max(0, cold_s - self.task_startup_s)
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
            startup_s = self.task_startup_s + (winner in self._cold) * self.worker_startup_s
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

    def _startups(self) -> tuple[list[AttemptHistory], list[float]]:
        """Return the attempts that had to start a worker, and the start-up times of the others."""
        cold, warm_s = [], []
        maps_ended_s = max(_times_s(each)[2] for each in self._attempts if each["kind"] == "map")
        last: dict[str, AttemptHistory] = {}
        for attempt in self._attempts:
            before, last[attempt["slot"]] = last.get(attempt["slot"]), attempt
            if not before or before["state"] == "KILLED":
                cold.append(attempt)
                continue
            started_s, working_s, _ = _times_s(attempt)
            ready_s = max(_times_s(before)[2], maps_ended_s if attempt["kind"] == "reduce" else 0)
            if not attempt.get("speculative") and 0 < started_s - ready_s < _LONGEST_DISPATCH_S:
                started_s = ready_s
            if self._factor(attempt) == 1:
                warm_s.append(working_s - started_s)
        return cold, warm_s

    def _demands(self) -> list[tuple[float, float, float]]:
        starting = [(*_times_s(each)[:2], 1 / self._factor(each)) for each in self._cold]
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
