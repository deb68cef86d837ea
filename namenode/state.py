"""Everything that a running namenode holds, and the steps that its services share."""

import errno
import json
import time
from random import Random

from minidoop.cluster.home import Home
from minidoop.config import Configuration
from minidoop.protocol.messages import Address, Block, LocatedBlock
from minidoop.server.grants import Grants
from namenode.blocks.manager import BlockManager
from namenode.namespace import store
from namenode.namespace.catalog import BlockCatalog
from namenode.namespace.database import Database
from namenode.namespace.leases import LeaseRow, Leases
from namenode.namespace.permissions import Permissions
from namenode.namespace.tree import Inode, Tree

_PURGED_AT_ONCE = 1000


class State:
    def __init__(self, conf: Configuration, path: str, secret: str, *, is_new: bool) -> None:
        self.conf = conf
        self.grants = Grants(secret)
        self.db = Database(store.open_namespace(path), path)
        self.cluster_id = self.db.fact("cluster_id")
        self.tree = Tree(self.db, conf.get_int("dfs.namenode.fs-limits.max-component-length"))
        self.permissions = Permissions(conf, self.tree)
        self.catalog = self.db.commit_now(lambda: BlockCatalog(self.db, is_new=is_new))
        self.db.has_room()  # which sets the reserve aside
        self.leases = Leases(conf, self.db, time.monotonic())
        rows = self.db.execute("SELECT address FROM datanodes")
        known = [Address(*json.loads(address)) for (address,) in rows]
        self.manager = BlockManager(conf, self.catalog, known, Random(), time.monotonic())
        excluded = Home(conf).excluded_nodes()
        self.manager.exclude(self.db.fact("excluded").split() if excluded is None else excluded)
        self.manager.tick(time.monotonic())

    def check_writable(self) -> None:
        if (safe_mode := self.manager.safe_mode).is_on:
            code = errno.EROFS if safe_mode.manual else errno.EAGAIN
            raise OSError(code, f"Name node is in safe mode. {safe_mode.reason}")

    def located(self, offset: int, block: Block, reader_host: str) -> LocatedBlock:
        nodes, corrupt = self.manager.locate(block.id, reader_host)
        if not nodes and self.manager.safe_mode.starting:
            self.check_writable()  # the client waits for the reports
        addresses = tuple([node.address for node in nodes])
        return LocatedBlock(block, offset, addresses, corrupt, self.grants.for_read(block.id))

    def check_unclaimed(self, inode: Inode | None, path: str) -> LeaseRow | None:
        """Refuse if someone is writing `inode`. Return their lease if they have let it lapse."""
        lease = self.leases.on(inode.id) if inode else None
        if lease and not self.leases.has_lapsed(lease, time.monotonic()):
            raise OSError(
                errno.EBUSY,
                "Another client is writing this file. If that client has died, try again in "
                f"{self.leases.soft_limit_s:g} seconds",
                path,
            )
        return lease

    def claim(self, inode: Inode | None, path: str) -> None:
        if lapsed := self.check_unclaimed(inode, path):
            self.revoke(lapsed)

    def revoke(self, lease: LeaseRow) -> None:
        """End a lease, leaving the file as it was before."""
        self.end_lease(lease)
        inode = self.tree.get(lease.inode)
        if inode and inode.draft:
            self.tree.unlink(inode)

    def end_lease(self, lease: LeaseRow) -> None:
        self.leases.end(lease)
        self.discard_blocks(self.catalog.remove_uncommitted(lease.inode))
        if lease.extended_block:
            self.db.after_commit(self.manager.healer.review_later, [lease.extended_block])

    def discard_blocks(self, block_ids: list[int]) -> None:
        if block_ids:
            self.db.after_commit(self.manager.forget, block_ids)

    def purge(self) -> None:
        """Reclaim a slice of what has been deleted."""
        files = self.tree.purge(_PURGED_AT_ONCE)
        for lease in filter(None, map(self.leases.on, files)):
            self.leases.end(lease)
        self.discard_blocks(self.catalog.remove_files(files))
