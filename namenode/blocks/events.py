"""What has lately happened to replicas, to nodes and to safe mode. It lives in memory only."""

from collections import deque
from enum import StrEnum, auto
from typing import NamedTuple

KEPT_OF_EACH_KIND = 500


class Kind(StrEnum):
    NAMENODE_STARTED = auto()
    SAFE_MODE_ENTERED = auto()
    SAFE_MODE_LEFT = auto()
    NODE_JOINED = auto()
    NODE_SILENT = auto()
    NODE_DEAD = auto()
    NODE_BACK = auto()
    NODE_RETIRING = auto()
    NODE_RETIRED = auto()
    NODE_IN_SERVICE = auto()
    REPLICA_CORRUPT = auto()
    REPLICA_COPIED = auto()
    REPLICA_DROPPED = auto()


class Event(NamedTuple):
    number: int
    """Counts up, and so orders the events of one tick."""
    at_s: float
    kind: Kind
    node: str
    block_id: int | None
    damage: str
    """Of the replica that was replaced or dropped: `corrupt`, `outdated`, or empty if none."""


class EventLog:
    """Each kind has a limit of its own, so that a flood of copies cannot push out its cause."""

    def __init__(self, now_s: float) -> None:
        self.now_s = now_s
        """The time of the latest tick, which new events are given."""
        self.by_kind = {kind: deque[Event](maxlen=KEPT_OF_EACH_KIND) for kind in Kind}
        self._count = 0

    def add(
        self, kind: Kind, node: str = "", block_id: int | None = None, damage: str = ""
    ) -> None:
        self._count += 1
        self.by_kind[kind].append(Event(self._count, self.now_s, kind, node, block_id, damage))
