"""Who may write each file. A lease is stored; when it was last renewed is not."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from minidoop.config import Configuration
from minidoop.host.processes import has_ended
from namenode.namespace.database import Database


class LeaseRow(NamedTuple):
    inode: int
    id: str
    overwrite: int
    kept: int
    extended_block: int | None
    stamp: int | None


def new_lease(
    inode_id: int, *, overwrite: bool = False, kept: int = 0, extended_block: int | None = None
) -> LeaseRow:
    return LeaseRow(inode_id, os.urandom(16).hex(), overwrite, kept, extended_block, None)


class Leases:
    """Another writer may take a lease over after the soft limit, once its holder's process has
    ended, or while its holder reports being stalled. After the hard limit the lease is revoked.
    """

    def __init__(self, conf: Configuration, db: Database, now_s: float) -> None:
        self._db = db
        self._hard_limit_s = conf.get_seconds("dfs.namenode.lease-hard-limit-sec")
        self.soft_limit_s = min(conf.get_seconds("minidoop.lease.soft-limit"), self._hard_limit_s)
        self._renewed_s = {lease_id: now_s for (lease_id,) in db.execute("SELECT id FROM leases")}
        self._processes: dict[str, str] = {}
        self._stalled: set[str] = set()

    def __len__(self) -> int:
        return len(self._renewed_s)

    def by_id(self, lease_id: str) -> LeaseRow | None:
        return self._find("id", lease_id)

    def on(self, inode_id: int) -> LeaseRow | None:
        return self._find("inode", inode_id)

    def grant(self, lease: LeaseRow, process: str, now_s: float) -> None:
        self._db.execute("INSERT INTO leases VALUES (?, ?, ?, ?, ?, ?)", lease)
        self._db.after_commit(self._renewed_s.__setitem__, lease.id, now_s)
        self._db.after_commit(self._processes.__setitem__, lease.id, process)

    def allow_overwrite(self, inode_id: int) -> None:
        self._db.execute("UPDATE leases SET overwrite = 1 WHERE inode = ?", [inode_id])

    def set_stamp(self, inode_id: int, stamp: int) -> None:
        self._db.execute("UPDATE leases SET stamp = ? WHERE inode = ?", (stamp, inode_id))

    def end(self, lease: LeaseRow) -> None:
        self._db.execute("DELETE FROM leases WHERE inode = ?", [lease.inode])
        self._db.after_commit(self._renewed_s.pop, lease.id, None)
        self._db.after_commit(self._processes.pop, lease.id, None)
        self._db.after_commit(self._stalled.discard, lease.id)

    def renew(self, lease_ids: Iterable[str], now_s: float, *, stalled: bool = False) -> None:
        for lease_id in lease_ids:
            if lease_id in self._renewed_s:
                self._renewed_s[lease_id] = now_s
                (self._stalled.add if stalled else self._stalled.discard)(lease_id)

    def renew_all(self, now_s: float) -> None:
        self._renewed_s = dict.fromkeys(self._renewed_s, now_s)

    def has_lapsed(self, lease: LeaseRow, now_s: float) -> bool:
        is_silent = now_s - self._renewed_s.get(lease.id, now_s) > self.soft_limit_s
        return (
            is_silent or lease.id in self._stalled or has_ended(self._processes.get(lease.id, ""))
        )

    def expired(self, now_s: float) -> list[str]:
        oldest_s = now_s - self._hard_limit_s
        return [lease_id for lease_id, at_s in self._renewed_s.items() if at_s < oldest_s]

    def _find(self, column: str, value: object) -> LeaseRow | None:
        row = self._db.execute(f"SELECT * FROM leases WHERE {column} = ?", [value]).fetchone()
        return LeaseRow._make(row) if row else None
