"""Virtual time."""

import heapq
import math
from collections.abc import Callable
from itertools import count


class Clock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self._alarms: list[tuple[float, int, Callable[[], None]]] = []
        self._numbers = count()

    @property
    def next_alarm_s(self) -> float:
        return self._alarms[0][0] if self._alarms else math.inf

    def at(self, time_s: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._alarms, (time_s, next(self._numbers), action))

    def advance_to(self, time_s: float) -> None:
        """Move the clock, then take the actions that have become due, the earliest first."""
        self.now_s = time_s
        while self.next_alarm_s <= time_s:
            heapq.heappop(self._alarms)[2]()
