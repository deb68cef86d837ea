"""Keeps this process's leases alive while their files are open."""

import os
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from minidoop.client.namenode import NamenodeClient
from minidoop.protocol.messages import Lease
from minidoop.protocol.transport import UnreachableError


class _Renewal(NamedTuple):
    interval_s: float
    stalled: bool


_TICK_S = 0.25
_lock = threading.Lock()
_held: dict[NamenodeClient, dict[str, _Renewal]] = {}  # by the lease's id
_abandoned: dict[str, NamenodeClient] = {}  # by id, leases whose namenode has not been told yet
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
os.register_at_fork(after_in_child=_held.clear)
os.register_at_fork(after_in_child=_abandoned.clear)


def hold(namenode: NamenodeClient, lease: Lease, *, stalled: bool = False) -> None:
    """Renew a lease from now on. If `stalled`, another writer may take its file meanwhile."""
    with _lock:
        if namenode not in _held:
            _held[namenode] = {}
            threading.Thread(target=_renew, args=[namenode], name="leases", daemon=True).start()
        _held[namenode][lease.id] = _Renewal(lease.renew_s, stalled)


def release(namenode: NamenodeClient, lease: Lease) -> None:
    # No lock: the garbage collector may call this at any point, even under it.
    _held.get(namenode, {}).pop(lease.id, None)


def abandon(namenode: NamenodeClient, leases: Collection[Lease]) -> None:
    """Give up writes. A namenode that is down keeps its leases, so it is told when it is back."""
    for lease in leases:
        release(namenode, lease)
        _abandoned[lease.id] = namenode
    if not _try_to_finish_abandoning(namenode):
        with suppress(RuntimeError):  # the program is ending, and the leases will run out
            threading.Thread(target=_keep_trying, args=[namenode], daemon=True).start()


def finish_abandoning(namenode: NamenodeClient, *, wait: bool = True) -> None:
    """Call this before opening a file, or the client's own earlier lease may stand in the way."""
    if calls := [[key] for key, client in _abandoned.copy().items() if client is namenode]:
        (namenode.call if wait else namenode.call_once)("writes.abandon/each", *calls)
        for (lease_id,) in calls:
            _abandoned.pop(lease_id, None)


def _try_to_finish_abandoning(namenode: NamenodeClient) -> bool:
    """Return False if it is worth trying again."""
    try:
        finish_abandoning(namenode, wait=False)
    except OSError as error:
        return not isinstance(error, UnreachableError | BlockingIOError)
    return True


def _keep_trying(namenode: NamenodeClient) -> None:
    deadline_s = time.monotonic() + namenode.conf.get_seconds("dfs.namenode.lease-hard-limit-sec")
    while time.monotonic() < deadline_s and not _try_to_finish_abandoning(namenode):
        time.sleep(_TICK_S)


def _renew(namenode: NamenodeClient) -> None:
    renewed_s = time.monotonic()
    while True:
        time.sleep(_TICK_S)
        with _lock:
            if not (leases := _held[namenode].copy()):
                del _held[namenode]
                return
        if time.monotonic() + _TICK_S - renewed_s >= min(leases.values()).interval_s:
            for stalled in {renewal.stalled for renewal in leases.values()}:
                lease_ids = [key for key, renewal in leases.items() if renewal.stalled == stalled]
                with suppress(OSError):  # a restarted namenode renews every lease itself
                    namenode.call_once("writes.renew", lease_ids, stalled)
            renewed_s = time.monotonic()
