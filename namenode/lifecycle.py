"""Taking files from one state to the next, as the table in `file_states` says."""

import errno
import time

from namenode.blocks.manager import BlockManager
from namenode.namespace.catalog import BlockCatalog
from namenode.namespace.database import Database
from namenode.namespace.file_states import NEXT, OPEN_STATES, FileEvent, FileState, state_of
from namenode.namespace.leases import LeaseRow, Leases
from namenode.namespace.tree import Inode, Tree


class Lifecycle:
    def __init__(
        self, db: Database, tree: Tree, catalog: BlockCatalog, leases: Leases, manager: BlockManager
    ) -> None:
        self._db = db
        self._tree = tree
        self._catalog = catalog
        self._leases = leases
        self._manager = manager

    def check(self, inode: Inode | None, event: FileEvent, path: str) -> None:
        """Refuse what `apply` would refuse, without changing anything."""
        if inode:
            self._must_revoke(inode, self._leases.on(inode.id), event, path)

    def apply(self, inode: Inode | None, event: FileEvent, path: str) -> None:
        """Let `event` happen to a file, if there is one. A lease that has lapsed gives way."""
        if not inode:
            return
        lease = self._leases.on(inode.id)
        if self._must_revoke(inode, lease, event, path):
            if self.advance(inode, lease, FileEvent.REVOKE) is FileState.DELETED:
                return
            lease = None
        self.advance(inode, lease, event)

    def advance(self, inode: Inode, lease: LeaseRow | None, event: FileEvent) -> FileState:
        """Do what entering the next state means. Whoever opens a file then grants its lease."""
        before = state_of(inode, lease)
        after = NEXT[before, event]
        if lease and after not in OPEN_STATES:
            self._end_lease(lease)
        if after is FileState.DELETED:
            self._tree.unlink(inode)
        elif before is FileState.CREATING and after is not before:
            self._tree.reveal(inode)
        return after

    def revoke(self, lease: LeaseRow) -> None:
        """End a lease, leaving the file as it was before."""
        if inode := self._tree.get(lease.inode):
            self.advance(inode, lease, FileEvent.REVOKE)

    def discard_blocks(self, block_ids: list[int]) -> None:
        if block_ids:
            self._db.after_commit(self._manager.forget, block_ids)

    def _must_revoke(
        self, inode: Inode, lease: LeaseRow | None, event: FileEvent, path: str
    ) -> bool:
        if (state_of(inode, lease), event) in NEXT:
            return False
        if lease and not self._leases.has_lapsed(lease, time.monotonic()):
            raise OSError(
                errno.EBUSY,
                "Another client is writing this file. If that client has died, try again in "
                f"{self._leases.soft_limit_s:g} seconds",
                path,
            )
        return True

    def _end_lease(self, lease: LeaseRow) -> None:
        self._leases.end(lease)
        self.discard_blocks(self._catalog.remove_uncommitted(lease.inode))
        if lease.extended_block:
            self._db.after_commit(self._manager.healer.review_later, [lease.extended_block])
