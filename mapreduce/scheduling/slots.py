"""The places where attempts run, and which of the free ones may find work now."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple


class Slot(NamedTuple):
    name: str
    hosts: frozenset[str]
    """The names of its machine."""
    rack: str = ""
    """If it is not given, the splits on its machine tell."""


class SlotPool:
    """A slot that found no work is offered none again until something has changed for it."""

    def __init__(self) -> None:
        self.free: dict[Slot, None] = {}
        self.hosts: set[str] = set()
        """Those that have a slot."""
        self._on_host: dict[str, list[Slot]] = {}
        self._is_one_machine = True
        self._slow_machines: set[frozenset[str]] = set()
        self._given: Sequence[Slot] = ()
        self._order: dict[Slot, int] = {}
        self._busy: set[Slot] = set()
        self._changed: set[Slot] = set()
        self._all_changed = False
        self._wait_ends_s: dict[Slot, float] = {}
        self._waits: list[tuple[float, Slot]] = []  # a heap

    def update(self, slots: Sequence[Slot]) -> None:
        """This costs nothing if `slots` is the object that was given last."""
        if slots is not self._given:
            self._given, self._order = slots, {slot: n for n, slot in enumerate(slots)}
            self._on_host = defaultdict(list)
            for slot in slots:
                for host in slot.hosts:
                    self._on_host[host].append(slot)
            self.hosts = set(self._on_host)
            self._is_one_machine = len({slot.hosts for slot in slots}) == 1
            self.free = dict.fromkeys(slot for slot in slots if slot not in self._busy)
            self.offer_to_all()

    def offer_to_all(self) -> None:
        self._all_changed = True

    def note_beaten(self, loser: Slot, winner: Slot) -> None:
        """A machine that has lost to a backup is offered work last, and is given no backups."""
        if loser.hosts != winner.hosts:
            self._slow_machines.add(loser.hosts)

    def worth_offering(self, now_s: float, wait_s: float) -> list[Slot]:
        """Return the free slots that are new, have new work to see, or have waited long enough.

        One that has just fallen idle waits `wait_s` for a map whose data is beside it.
        """
        while self._waits and self._waits[0][0] <= now_s:
            self._changed.add(heapq.heappop(self._waits)[1])
        changed = self.free if self._all_changed else self.free.keys() & self._changed
        slots = sorted(
            changed, key=lambda slot: (slot.hosts in self._slow_machines, self._order[slot])
        )
        self._changed, self._all_changed = set(), False
        for slot in slots:
            if slot not in self._wait_ends_s:
                self._wait_ends_s[slot] = now_s + wait_s
                heapq.heappush(self._waits, (now_s + wait_s, slot))
        return slots

    def hosts_to_wait_for(self, slot: Slot, now_s: float) -> Collection[str]:
        return self.hosts if now_s < self._wait_ends_s[slot] else ()

    def for_backup(self, straggler: Slot, data_hosts: Iterable[str]) -> Slot | None:
        """Return a free slot on another machine, if there are others, and best beside the data."""
        near = (slot for host in data_hosts for slot in self._on_host.get(host, ()))
        for slot in chain(filter(self.free.__contains__, near), self.free):
            is_suspect = slot.hosts == straggler.hosts or slot.hosts in self._slow_machines
            if self._is_one_machine or not is_suspect:
                return slot
        return None

    def take(self, slot: Slot, *, is_distant: bool) -> None:
        del self.free[slot]
        self._busy.add(slot)
        # A slot that has waited once keeps taking distant work, until it finds local work.
        if not is_distant:
            del self._wait_ends_s[slot]

    def release(self, slot: Slot) -> None:
        self._busy.remove(slot)
        if slot in self._order:
            self.free[slot] = None
            self._changed.add(slot)
