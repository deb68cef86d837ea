"""Making an attempt run slower than it could, or not at all."""

import signal
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

import psutil

from mapreduce.driver.executors.worker_process import WorkerProcess
from mapreduce.worker.attempts import Event, Progressed

# If the driver is held up for longer, it cannot tell how much of that time the attempt has used.
_LONGEST_STEP_S = 0.5


class _Held(NamedTuple):
    event: Event
    used_s: float
    received_s: float


def _delayed(event: Event, delay_s: float) -> Event:
    """The delay counts as work, or the scheduler would take it for the worker's start-up."""
    if isinstance(event, Progressed):
        return event._replace(worked_s=event.worked_s + delay_s)
    if last := event.last:
        return event._replace(last=last._replace(worked_s=last.worked_s + delay_s))
    return event


class PacedAttempt:
    """An attempt that may use only a share of the time that passes.

    One that is ahead is frozen while it computes. Freezing would not lengthen a sleep, so each
    event is also held back until the attempt has been allowed the time that it took to send it.
    """

    def __init__(self, worker: WorkerProcess) -> None:
        self.worker = worker
        self.is_frozen = False
        self._speed, self._stepped_s = 1.0, time.monotonic()
        self._used_s = self._allowed_s = 0.0
        self._held: deque[_Held] = deque()

    def set_speed(self, speed: float) -> None:
        """Give it this share of the time from now on: 1 is full speed, and 0 is a pause."""
        self._speed = speed
        is_ahead = self._used_s > self._allowed_s
        is_running = bool(self.worker.attempt_id)
        freeze = is_running and (not speed or (is_ahead and (self.is_frozen or self._computes())))
        if freeze != self.is_frozen:
            self.worker.send_signal(signal.SIGSTOP if freeze else signal.SIGCONT)
            self.is_frozen = freeze

    def step(self, events: list[Event]) -> list[Event]:
        """Take what the worker has sent since the last step. Return the events that are due."""
        now_s = time.monotonic()
        passed_s, self._stepped_s = min(now_s - self._stepped_s, _LONGEST_STEP_S), now_s
        self._allowed_s += passed_s * self._speed
        self._used_s += 0 if self.is_frozen else passed_s
        self._held.extend(_Held(event, self._used_s, now_s) for event in events)
        due = []
        while self._held and self._held[0].used_s <= self._allowed_s:
            event, _, received_s = self._held.popleft()
            due.append(_delayed(event, now_s - received_s))
        return due

    def _computes(self) -> bool:
        with suppress(psutil.Error):  # a process has just ended
            worker = psutil.Process(self.worker.pid)
            family = [worker, *worker.children(recursive=True)]
            return any(process.status() == psutil.STATUS_RUNNING for process in family)
        return False
