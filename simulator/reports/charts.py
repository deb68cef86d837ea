"""The curves and axes of a report. Every position is a fraction of its chart, from 0 to 1."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import chain, count
from typing import NamedTuple

from minidoop.host.units import size_text
from simulator.jobs.outcome import JobOutcome, Sweep
from simulator.storage.scenario import Outcome

_SAMPLES = 400
_MAX_TICKS = 5
_MAX_VALUE_TICKS = 7  # which fit side by side on a phone
_TIME_UNITS = {"h": 3600, "min": 60, "s": 1}

Point = tuple[float, float]


class Tick(NamedTuple):
    position: float
    label: str


class Chart(NamedTuple):
    title: str
    curves: dict[str, list[Point]]
    """By the name of their colour."""
    levels: list[Tick]
    ticks: list[Tick]


def time_ticks(length_s: float) -> list[Tick]:
    name, unit = next(((n, u) for n, u in _TIME_UNITS.items() if length_s >= 4 * u), ("s", 1))
    step_s = unit * _round_up(length_s / unit / _MAX_TICKS)
    moments = (step_s * number for number in range(int(length_s / step_s) + 1))
    return [Tick(at_s / (length_s or 1), f"{at_s / unit:,g} {name}") for at_s in moments]


def running_tasks(outcome: JobOutcome) -> Chart:
    moments = [outcome.seconds * (number + 0.5) / _SAMPLES for number in range(_SAMPLES)]
    counts = {}
    for kind in ("map", "reduce"):
        starts = sorted(each.start_s for each in outcome.attempts if each.kind == kind)
        ends = sorted(each.end_s for each in outcome.attempts if each.kind == kind)
        if starts:
            counts[kind] = [
                bisect_right(starts, at_s) - bisect_right(ends, at_s) for at_s in moments
            ]
    edges = [outcome.seconds * number / _SAMPLES for number in range(_SAMPLES + 1)]
    return _steps("Running tasks", edges, counts, _count_levels)


def rates(outcome: JobOutcome) -> list[Chart]:
    edges = [0, *(min(each.seconds, outcome.seconds) for each in outcome.rates)]
    return [
        _steps(name.capitalize(), edges, {name: values}, _rate_levels)
        for name in ("input", "shuffle", "output")
        if any(values := [getattr(each, name) for each in outcome.rates])
    ]


def recovery(outcome: Outcome) -> Chart:
    # The blocks are short from the failure on, though the namenode learns of it later.
    counts = [sample.under_replicated for sample in [outcome.recovery[0], *outcome.recovery[:-1]]]
    edges = [0, *(sample.seconds for sample in outcome.recovery)]
    return _steps("Blocks short of replicas", edges, {"failed": counts}, _count_levels)


def sweep_curve(sweep: Sweep) -> Chart:
    places = [(number + 0.5) / len(sweep.values) for number in range(len(sweep.values))]
    longest_s = max(outcome.seconds for outcome in sweep.outcomes)
    top_s = 1.15 * longest_s or 1  # which leaves room for a label over the highest point
    curve = [(x, each.seconds / top_s) for x, each in zip(places, sweep.outcomes, strict=True)]
    ticks = list(map(Tick, places, sweep.values))[:: math.ceil(len(places) / _MAX_VALUE_TICKS)]
    return Chart(f"The job's time by {sweep.option}", {"map": curve}, time_ticks(top_s), ticks)


def _steps(
    title: str,
    edges_s: Sequence[float],
    series: dict[str, Sequence[float]] | dict[str, list[int]],
    levels_for: Callable[[float], tuple[float, list[Tick]]],
) -> Chart:
    """Draw each value from one edge to the next."""
    top, levels = levels_for(max(chain.from_iterable(series.values())))
    length_s = edges_s[-1] or 1
    curves: dict[str, list[Point]] = {}
    for name, values in series.items():
        points = curves[name] = [(0.0, 0.0)]
        for start_s, value in zip(edges_s, [*values, 0], strict=True):
            if (x := start_s / length_s) == 1 or value / top != points[-1][1]:
                points += [(x, points[-1][1]), (x, value / top)]
    return Chart(title, curves, levels, time_ticks(edges_s[-1]))


def _count_levels(peak: float) -> tuple[float, list[Tick]]:
    return _levels(max(1, _round_up(peak / 3)), peak, "{:,.0f}".format)


def _rate_levels(peak: float) -> tuple[float, list[Tick]]:
    unit = 1024 ** max(0, int(math.log(peak, 1024)))
    step = unit * _round_up(peak / unit / 3)
    return _levels(step, peak, lambda rate: f"{size_text(rate).replace('.0 ', ' ')}/s")


def _levels(step: float, peak: float, label: Callable[[float], str]) -> tuple[float, list[Tick]]:
    """Return the top of a chart, and its lines."""
    steps = max(1, math.ceil(peak / step))
    return steps * step, [Tick(number / steps, label(number * step)) for number in range(steps + 1)]


def _round_up(value: float) -> float:
    """Return the next of 1, 2, 5, 10, 20 and so on, or of their tenths and hundredths."""
    rounds = (digit * 10.0**power for power in count(-3) for digit in (1, 2, 5))
    return next(each for each in rounds if each >= value)
