"""Work that goes on at the same time, and shares cores, disks and links fairly."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from simulator.network import Resource

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

UNHINDERED = -1
_SLACK = 0.01
"""Work may end late by this share of its time, so that one step of the clock serves many ends."""
_FULL = 0.002
"""A resource with a smaller share to spare is used up."""
_MAX_ROUNDS = 30
_ROUNDING = 1e-9


class Sharing:
    """Each slot does one piece of work at a time, which draws on all its resources at once."""

    def __init__(self, slots: int) -> None:
        self.resources: list[Resource] = []
        self.busy: Ints = np.zeros(0, np.intp)
        """The slots that have work, as of `step_s`."""
        self.bottlenecks: Ints = np.zeros(0, np.intp)
        """For each of those, the place in `resources` of what holds it back, or `UNHINDERED`."""
        self._numbers: dict[Resource, int] = {}
        self._left = np.zeros(slots)
        self._alone_s = np.ones(slots)
        # A row for each slot: its resources, and the share of each that it needs at full speed.
        self._used = np.zeros((slots, 1), np.intp)
        self._loads = np.zeros((slots, 1))
        self._takes_s = np.zeros(0)
        self._has_changed = False

    def start(self, slot: int, seconds: float, amounts: Mapping[Resource, float]) -> None:
        """Begin work that takes at least `seconds`, and needs these bytes and CPU seconds."""
        needs_s = {
            self._number(resource): amount / resource.capacity
            for resource, amount in amounts.items()
            if resource.capacity and amount
        }
        alone_s = max(seconds, _ROUNDING, *needs_s.values())
        if (missing := len(needs_s) - self._used.shape[1]) > 0:
            self._used = np.pad(self._used, ((0, 0), (0, missing)))
            self._loads = np.pad(self._loads, ((0, 0), (0, missing)))
        self._loads[slot] = 0
        self._loads[slot, : len(needs_s)] = [need_s / alone_s for need_s in needs_s.values()]
        self._used[slot, : len(needs_s)] = list(needs_s)
        self._left[slot], self._alone_s[slot] = 1, alone_s
        self._has_changed = True

    def stop(self, slot: int) -> None:
        self._left[slot] = 0
        self._has_changed = True

    def fraction_done(self, slot: int) -> float:
        return 1 - float(self._left[slot])

    def step_s(self) -> float:
        """Return how long the work can go on at its present speeds."""
        if self._has_changed:
            self._has_changed = False
            self.busy = busy = self._left.nonzero()[0]
            speeds, self.bottlenecks = fair_speeds(self._used[busy], self._loads[busy])
            self._takes_s = self._alone_s[busy] / speeds
        if not len(self.busy):
            return math.inf
        ends_s = self._left[self.busy] * self._takes_s
        return float(ends_s[ends_s <= (ends_s + _SLACK * self._takes_s).min()].max())

    def advance(self, seconds: float) -> tuple[Floats, list[int]]:
        """Return the fraction that each busy slot has done in this time, and those now finished."""
        left, done = self._left[self.busy], seconds / self._takes_s
        has_finished = done >= left - _ROUNDING
        done[has_finished] = left[has_finished]
        self._left[self.busy] = left - done
        finished = self.busy[has_finished].tolist()
        self._has_changed = bool(finished)
        return done, finished

    def _number(self, resource: Resource) -> int:
        if resource not in self._numbers:
            self._numbers[resource] = len(self.resources)
            self.resources.append(resource)
        return self._numbers[resource]


def fair_speeds(used: Ints, loads: Floats) -> tuple[Floats, Ints]:
    """Return each row's share of its full speed, and the resource that holds it back.

    In each round, a resource offers equal parts of what it has left to the rows that can still
    speed up, and a row takes the least of its offers. No resource is ever overdrawn.
    """
    count = len(used)
    demand = np.bincount(used.ravel(), loads.ravel())
    users, places = ((demand[used] > 1 - _ROUNDING) & (loads > 0)).nonzero()
    resources, needs = used[users, places], loads[users, places]
    speeds, bottlenecks = np.ones(count), np.full(count, UNHINDERED)
    speeds[users] = 0
    spare = np.ones(len(demand))
    for _ in range(_MAX_ROUNDS):
        if not len(users):
            break
        offers = spare[resources] / np.bincount(resources)[resources] / needs
        gains = 1 - speeds
        np.minimum.at(gains, users, offers)
        gain = gains[users]
        bottlenecks[users] = UNHINDERED
        is_least = offers <= gain + _ROUNDING * offers
        bottlenecks[users[is_least]] = resources[is_least]
        speeds[users] += gain
        spare -= np.bincount(resources, needs * gain, len(spare))
        is_settled = speeds > 1 - _ROUNDING
        is_settled[users[spare[resources] < _FULL]] = True
        goes_on = ~is_settled[users]
        users, resources, needs = users[goes_on], resources[goes_on], needs[goes_on]
    return speeds, bottlenecks
