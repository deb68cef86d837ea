"""The states of a file, and what may happen to it in each.

A state is not stored: it follows from the file's inode and its lease. What healing, balancing and
decommissioning may do depends on the state of each block, which `blocks/map.py` describes.
"""

from enum import Enum, auto

from namenode.namespace.leases import LeaseRow
from namenode.namespace.tree import Inode


class FileState(Enum):
    CREATING = auto()
    """A hidden draft. A file of the same name stays as it is until the draft is closed."""
    CLOSED = auto()
    APPENDING = auto()
    TRUNCATING = auto()
    DELETED = auto()


class FileEvent(Enum):
    APPEND = auto()
    TRUNCATE = auto()
    CLAIM = auto()
    """An overwrite, a concat or the like needs the file, or its name, to have no writer."""
    REPLACE = auto()
    """Another file takes its name, or a concat takes its blocks."""
    RENAME = auto()
    """Also a move to the trash."""
    SET_REPLICATION = auto()
    DELETE = auto()
    WRITE = auto()
    CLOSE = auto()
    REVOKE = auto()
    """The writer gives up, or its lease runs out."""


OPEN_STATES = (FileState.CREATING, FileState.APPENDING, FileState.TRUNCATING)

NEXT = {  # any other pair is refused
    (FileState.CREATING, FileEvent.WRITE): FileState.CREATING,
    (FileState.CREATING, FileEvent.RENAME): FileState.CREATING,
    (FileState.CREATING, FileEvent.CLOSE): FileState.CLOSED,
    (FileState.CREATING, FileEvent.REVOKE): FileState.DELETED,
    (FileState.CREATING, FileEvent.DELETE): FileState.DELETED,
    (FileState.CLOSED, FileEvent.APPEND): FileState.APPENDING,
    (FileState.CLOSED, FileEvent.TRUNCATE): FileState.TRUNCATING,
    (FileState.CLOSED, FileEvent.CLAIM): FileState.CLOSED,
    (FileState.CLOSED, FileEvent.RENAME): FileState.CLOSED,
    (FileState.CLOSED, FileEvent.SET_REPLICATION): FileState.CLOSED,
    (FileState.CLOSED, FileEvent.REPLACE): FileState.DELETED,
    (FileState.CLOSED, FileEvent.DELETE): FileState.DELETED,
    (FileState.APPENDING, FileEvent.WRITE): FileState.APPENDING,
    (FileState.APPENDING, FileEvent.RENAME): FileState.APPENDING,
    (FileState.APPENDING, FileEvent.SET_REPLICATION): FileState.APPENDING,
    (FileState.APPENDING, FileEvent.CLOSE): FileState.CLOSED,
    (FileState.APPENDING, FileEvent.REVOKE): FileState.CLOSED,
    (FileState.APPENDING, FileEvent.DELETE): FileState.DELETED,
    (FileState.TRUNCATING, FileEvent.WRITE): FileState.TRUNCATING,
    (FileState.TRUNCATING, FileEvent.RENAME): FileState.TRUNCATING,
    (FileState.TRUNCATING, FileEvent.SET_REPLICATION): FileState.TRUNCATING,
    (FileState.TRUNCATING, FileEvent.CLOSE): FileState.CLOSED,
    (FileState.TRUNCATING, FileEvent.REVOKE): FileState.CLOSED,
    (FileState.TRUNCATING, FileEvent.DELETE): FileState.DELETED,
}


def state_of(inode: Inode, lease: LeaseRow | None) -> FileState:
    """A directory counts as a closed file, and a truncation that cuts nothing as an append."""
    if inode.draft:
        return FileState.CREATING
    if not lease:
        return FileState.CLOSED
    is_cut = lease.kept < inode.length and not lease.extended_block
    return FileState.TRUNCATING if is_cut else FileState.APPENDING
