"""The places where attempts run, and which of the free ones may find work now."""

from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

LOCALITY_WAIT_S = 3.0
"""How long an idle slot leaves a map to the busy slots beside its data."""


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
        self._is_one_machine = True
        self._given: Sequence[Slot] = ()
        self._order: dict[Slot, int] = {}
        self._busy: set[Slot] = set()
        self._changed: set[Slot] = set()
        self._all_changed = False
        self._wait_ends_s: dict[Slot, float] = {}
        self._waits: deque[tuple[float, Slot]] = deque()

    def update(self, slots: Sequence[Slot]) -> None:
        """This costs nothing if `slots` is the object that was given last."""
        if slots is not self._given:
            self._given, self._order = slots, {slot: n for n, slot in enumerate(slots)}
            self.hosts = {host for slot in slots for host in slot.hosts}
            self._is_one_machine = len({slot.hosts for slot in slots}) == 1
            self.free = dict.fromkeys(slot for slot in slots if slot not in self._busy)
            self.offer_to_all()

    def offer_to_all(self) -> None:
        self._all_changed = True

    def worth_offering(self, now_s: float) -> list[Slot]:
        """Return the free slots that are new, have new work to see, or have waited long enough."""
        while self._waits and self._waits[0][0] <= now_s:
            self._changed.add(self._waits.popleft()[1])
        changed = self.free if self._all_changed else self.free.keys() & self._changed
        slots = sorted(changed, key=self._order.__getitem__)
        self._changed, self._all_changed = set(), False
        for slot in slots:
            if slot not in self._wait_ends_s:
                self._wait_ends_s[slot] = now_s + LOCALITY_WAIT_S
                self._waits.append((now_s + LOCALITY_WAIT_S, slot))
        return slots

    def hosts_to_wait_for(self, slot: Slot, now_s: float) -> Collection[str]:
        return self.hosts if now_s < self._wait_ends_s[slot] else ()

    def free_apart_from(self, slot: Slot) -> Slot | None:
        """Return a free slot on another machine than `slot`'s, unless there is only that one."""
        apart = (each for each in self.free if self._is_one_machine or each.hosts != slot.hosts)
        return next(apart, None)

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
