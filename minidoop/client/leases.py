"""Keeps this process's leases alive while their files are open."""

import os
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from minidoop.client.namenode import NamenodeClient
from minidoop.protocol.messages import Lease


class _Renewal(NamedTuple):
    interval_s: float
    stalled: bool


_TICK_S = 0.25
_lock = threading.Lock()
_held: dict[NamenodeClient, dict[str, _Renewal]] = {}  # by the lease's id
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
os.register_at_fork(after_in_child=_held.clear)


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
