"""Which user is at the other end of a loopback connection. Only Linux can say."""

import socket
import struct
import sys
from functools import cache

Endpoint = tuple[str, int]

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_ESTABLISHED = 1
_NO_COOKIE = b"\xff" * 8
# nlmsghdr followed by inet_diag_req_v2 or inet_diag_msg; see sock_diag(7).
_REQUEST = struct.Struct("=IHH8xBB2xI36s4x8s")
_REPLY = struct.Struct("=4xH10xBB2x36s12x12xII")
_MAPPED = b"\0" * 10 + b"\xff\xff"


@cache
def _kernel() -> socket.socket | None:
    if sys.platform != "linux":
        return None
    try:
        return socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG)
    except OSError:
        return None


def owner_of(client: Endpoint, server: Endpoint) -> int | None:
    """Return the uid that owns the client's socket, if it is on loopback and still connected."""
    if not (client[0].startswith("127.") or client[0] == "::1") or not (kernel := _kernel()):
        return None
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    ports = struct.pack("!HH", client[1], server[1])
    hosts = [socket.inet_pton(family, host) for host, _ in (client, server)]
    ends = ports + b"".join(host.ljust(16, b"\0") for host in hosts)
    header = (_REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST)
    kernel.send(_REQUEST.pack(*header, family, socket.IPPROTO_TCP, 0xFFFFFFFF, ends, _NO_COOKIE))
    kind, found_family, state, found, uid, inode = _REPLY.unpack_from(
        kernel.recv(4096).ljust(_REPLY.size, b"\0")
    )
    if found_family != family:  # a dual-stack client, as Java's are, reaching an IPv4 address
        ends = ports + b"".join(_MAPPED + host for host in hosts)
    # With no match the kernel gives a listener; a closed socket has inode 0 and uid 0.
    is_it = kind == _SOCK_DIAG_BY_FAMILY and state == _ESTABLISHED and inode and found == ends
    return int(uid) if is_it else None
