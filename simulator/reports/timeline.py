"""Attempts by node and slot, cut down to what a page can show."""

from collections import defaultdict
from itertools import chain, zip_longest
from operator import attrgetter
from typing import NamedTuple

from simulator.jobs.outcome import JobOutcome, SimulatedAttempt

_MAX_NODES = 32
_MAX_OF_A_KIND = 4  # of slow nodes, of failed ones, and of those that finish last
_MAX_SLOTS = 32  # of a node
_THINNEST = 1 / 400


class Bar(NamedTuple):
    start: float
    width: float
    """Both are fractions of the job's time."""
    slot: int
    look: str
    attempts: list[SimulatedAttempt]
    """More than one, if they are too short to be drawn apart."""


class Lane(NamedTuple):
    node: str
    note: str
    slots: int
    bars: list[Bar]


def timeline(outcome: JobOutcome, max_bars: int) -> list[Lane]:
    """Return the nodes that explain the job's time, and then others for as long as they fit."""
    by_node: dict[str, list[SimulatedAttempt]] = defaultdict(list)
    for attempt in outcome.attempts:
        by_node[attempt.node].append(attempt)
    troubles = {"slow": outcome.slow_nodes, "fails": outcome.failed_nodes}
    slots = min(outcome.scenario.slots, _MAX_SLOTS)
    lanes: list[Lane] = []
    for node in _most_telling(outcome, by_node):
        bars = _bars(by_node[node], outcome.seconds or 1)
        if (max_bars := max_bars - len(bars)) < 0 and lanes:
            break
        note = " ".join(trouble for trouble, nodes in troubles.items() if node in nodes)
        lanes.append(Lane(node, note, slots, bars))
    return sorted(lanes, key=lambda lane: _by_number(lane.node))


def _most_telling(outcome: JobOutcome, by_node: dict[str, list[SimulatedAttempt]]) -> list[str]:
    last = sorted(by_node, key=lambda node: -max(map(attrgetter("end_s"), by_node[node])))
    kinds = (nodes[:_MAX_OF_A_KIND] for nodes in (last, outcome.slow_nodes, outcome.failed_nodes))
    chosen = [node for node in dict.fromkeys(chain(*zip_longest(*kinds))) if node in by_node]
    others = sorted(by_node.keys() - chosen, key=_by_number)
    room = min(len(others), _MAX_NODES - len(chosen))
    return chosen + [others[place * len(others) // room] for place in range(room)]


def _by_number(node: str) -> tuple[int, str]:
    return len(node), node


def _bars(attempts: list[SimulatedAttempt], length_s: float) -> list[Bar]:
    by_slot: dict[int, list[Bar]] = defaultdict(list)
    for attempt in attempts:
        start, end, look = attempt.start_s / length_s, attempt.end_s / length_s, _look(attempt)
        bars = by_slot[attempt.slot]
        if bars and end - bars[-1].start < _THINNEST:
            bars[-1].attempts.append(attempt)
            bars[-1] = bars[-1]._replace(width=end - bars[-1].start)
        else:
            bars.append(Bar(start, end - start, attempt.slot, look, [attempt]))
    return [bar for slot, bars in by_slot.items() if slot < _MAX_SLOTS for bar in bars]


def _look(attempt: SimulatedAttempt) -> str:
    if attempt.state != "SUCCEEDED":
        return "wasted"
    if attempt.speculative:
        return "backup"
    return "remote" if attempt.locality in ("rack-local", "other") else attempt.kind
