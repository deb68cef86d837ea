"""The figures behind a job's charts, chosen so that stragglers and skew show."""

from collections import defaultdict
from statistics import fmean, median
from typing import NamedTuple

from mapreduce.history import AttemptHistory, JobHistory

_MAX_BARS = 2000
_MAX_PARTITIONS = 32
_OUTLIER_RATIO = 2
_NOTICEABLE_MS = 1000


class Bar(NamedTuple):
    attempt: AttemptHistory
    start_ms: int
    """From the job's start."""
    length_ms: int
    startup_ms: int
    """The first part of its length, in which its worker was starting."""

    @property
    def work_ms(self) -> int:
        return self.length_ms - self.startup_ms


class Straggler(NamedTuple):
    bar: Bar
    median_ms: float
    median_bytes: float | None
    """The others' input, if this one is slow only because it has more."""


class Timeline(NamedTuple):
    length_ms: int
    bars: list[Bar]
    """The failed ones, then those running, then the rest; the slowest of each first."""
    lanes: list[tuple[str, list[Bar]]]
    """By slot."""
    left_out: int
    stragglers: list[Straggler]


def timeline(job: JobHistory) -> Timeline:
    now_ms = job["finished_ms"] or job["updated_ms"]
    bars = []
    for attempt in job["attempts"]:
        length_ms = max(0, (attempt["finished_ms"] or now_ms) - attempt["started_ms"])
        # An older history does not say when work began. In a newer one, it may never have.
        working_ms = attempt.get("working_ms", now_ms if "submitted_ms" in job else 0)
        startup_ms = min(length_ms, max(0, working_ms - attempt["started_ms"]))
        bars.append(Bar(attempt, attempt["started_ms"] - job["started_ms"], length_ms, startup_ms))
    urgency = {"FAILED": 0, "RUNNING": 1}
    bars.sort(key=lambda bar: (urgency.get(bar.attempt["state"], 2), -bar.length_ms))
    lanes = defaultdict(list)
    for bar in bars[:_MAX_BARS]:
        lanes[bar.attempt["slot"]].append(bar)
    stragglers = [_straggler(bars, kind) for kind in ("map", "reduce")]
    return Timeline(
        max(1, now_ms - job["started_ms"]),
        bars,
        sorted(lanes.items(), key=lambda lane: (len(lane[0]), lane[0])),
        max(0, len(bars) - _MAX_BARS),
        list(filter(None, stragglers)),
    )


def _straggler(bars: list[Bar], kind: str) -> Straggler | None:
    bars = [bar for bar in bars if bar.attempt["kind"] == kind]
    slowest = max(bars, key=lambda bar: bar.work_ms, default=None)
    others = [bar for bar in bars if bar is not slowest and bar.attempt["state"] == "SUCCEEDED"]
    if not (slowest and others):
        return None
    usual_ms = median(bar.work_ms for bar in others)
    if slowest.work_ms <= max(_OUTLIER_RATIO * usual_ms, usual_ms + _NOTICEABLE_MS):
        return None
    usual_bytes = median(bar.attempt.get("input_bytes", 0) for bar in others)
    own_bytes = slowest.attempt.get("input_bytes", 0)
    has_usual_rate = slowest.work_ms * usual_bytes < _OUTLIER_RATIO * usual_ms * own_bytes
    return Straggler(slowest, usual_ms, usual_bytes if has_usual_rate else None)


class Partitions(NamedTuple):
    shown: list[tuple[int, int]]
    """The number and size of the largest ones, in the order of their numbers."""
    largest: tuple[int, int]
    total: int
    is_skewed: bool


def partitions(sizes: list[int]) -> Partitions | None:
    if not any(sizes):
        return None
    largest, *others = ranked = sorted(enumerate(sizes), key=lambda each: -each[1])
    is_skewed = bool(others) and largest[1] > _OUTLIER_RATIO * fmean(size for _, size in others)
    return Partitions(sorted(ranked[:_MAX_PARTITIONS]), largest, sum(sizes), is_skewed)
