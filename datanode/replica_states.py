"""The states of a replica, and what may happen to it in each."""

from enum import Enum, auto


class ReplicaState(Enum):
    ABSENT = auto()
    WRITING = auto()
    """A new block, in `tmp/`. It waits for its writer for as long as the lease is renewed."""
    FINALIZED = auto()
    EXTENDING = auto()
    """An append is adding to it in place. What it held before can still be read and copied."""


class ReplicaEvent(Enum):
    CREATE = auto()
    APPEND = auto()
    WRITE = auto()
    FINISH = auto()
    ABANDON = auto()
    """The namenode says that no lease covers the write any more."""
    COPY = auto()
    """Healing or balancing puts another node's replica in its place."""
    TRIM = auto()
    """The namenode orders it cut back to drop what an append left and never committed."""
    DELETE = auto()
    RESTART = auto()


NEXT = {  # any other pair is refused
    (ReplicaState.ABSENT, ReplicaEvent.CREATE): ReplicaState.WRITING,
    (ReplicaState.ABSENT, ReplicaEvent.COPY): ReplicaState.FINALIZED,
    (ReplicaState.ABSENT, ReplicaEvent.DELETE): ReplicaState.ABSENT,
    (ReplicaState.ABSENT, ReplicaEvent.RESTART): ReplicaState.ABSENT,
    (ReplicaState.WRITING, ReplicaEvent.WRITE): ReplicaState.WRITING,
    (ReplicaState.WRITING, ReplicaEvent.FINISH): ReplicaState.FINALIZED,
    (ReplicaState.WRITING, ReplicaEvent.ABANDON): ReplicaState.ABSENT,
    (ReplicaState.WRITING, ReplicaEvent.COPY): ReplicaState.FINALIZED,
    (ReplicaState.WRITING, ReplicaEvent.DELETE): ReplicaState.ABSENT,
    (ReplicaState.WRITING, ReplicaEvent.RESTART): ReplicaState.ABSENT,
    (ReplicaState.FINALIZED, ReplicaEvent.APPEND): ReplicaState.EXTENDING,
    (ReplicaState.FINALIZED, ReplicaEvent.COPY): ReplicaState.FINALIZED,
    (ReplicaState.FINALIZED, ReplicaEvent.TRIM): ReplicaState.FINALIZED,
    (ReplicaState.FINALIZED, ReplicaEvent.DELETE): ReplicaState.ABSENT,
    (ReplicaState.FINALIZED, ReplicaEvent.RESTART): ReplicaState.FINALIZED,
    (ReplicaState.EXTENDING, ReplicaEvent.WRITE): ReplicaState.EXTENDING,
    (ReplicaState.EXTENDING, ReplicaEvent.APPEND): ReplicaState.EXTENDING,  # by a later writer
    (ReplicaState.EXTENDING, ReplicaEvent.FINISH): ReplicaState.FINALIZED,
    (ReplicaState.EXTENDING, ReplicaEvent.ABANDON): ReplicaState.FINALIZED,
    (ReplicaState.EXTENDING, ReplicaEvent.COPY): ReplicaState.FINALIZED,
    (ReplicaState.EXTENDING, ReplicaEvent.DELETE): ReplicaState.ABSENT,
    (ReplicaState.EXTENDING, ReplicaEvent.RESTART): ReplicaState.FINALIZED,
}
