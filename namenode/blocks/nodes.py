"""What the namenode knows of its datanodes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from minidoop.protocol.membership import BlockCommand, Replica, Usage
from minidoop.protocol.messages import Address
from minidoop.protocol.status import DiskUsage


class PendingCommand(NamedTuple):
    """A command that a node has been given and has not finished."""

    action: str
    source: "Node"
    length: int
    load: int


@dataclass(eq=False, slots=True)
class Node:
    address: Address
    usage: Usage = field(default_factory=Usage)
    ip: str = ""
    """Where its heartbeats come from, by which a client on the same host is recognised."""
    heard_s: float = 0.0
    live: bool = False
    stale: bool = False
    """Live, but late with its heartbeat: the last choice for reads and writes."""
    leaving: bool = False
    """Being decommissioned: its replicas are read and copied, but not counted."""

    pid: int = 0
    session: str = ""
    heartbeat_number: int = 0
    reported_s: float | None = None
    unconfirmed: set[int] | None = None
    """During a full report, the blocks that were believed to be here and have not shown up yet."""

    blocks: set[int] = field(default_factory=set)
    pending: dict[int, PendingCommand] = field(default_factory=dict)
    load: int = 0
    """The bytes of the pending commands that it runs, or is the source of."""
    unsent_commands: list[BlockCommand] = field(default_factory=list)
    unsent_deletes: list[int] = field(default_factory=list)
    suspects: set[int] = field(default_factory=set)
    overlong: dict[int, Replica] = field(default_factory=dict)
    """Replicas that were reported to be longer than their block's committed length."""

    @property
    def rack(self) -> str:
        return self.address.rack

    def has_room(self, length: int) -> bool:
        return self.usage.disk_works and self.usage.remaining >= length

    def __repr__(self) -> str:
        return self.address.name


def total_usage(nodes: Iterable[Node]) -> DiskUsage:
    """Add up the nodes' space. Those that share a disk have no more between them than it has."""
    by_disk: dict[object, list[Usage]] = defaultdict(list)
    for node in nodes:
        by_disk[(node.ip, node.usage.disk.device) if node.usage.disk else node].append(node.usage)
    capacity = used = remaining = 0
    for usages in by_disk.values():
        disk = usages[0].disk or usages[0]
        capacity += min(disk.capacity, sum(usage.capacity for usage in usages))
        used += sum(usage.used for usage in usages)
        remaining += min(disk.remaining, sum(usage.remaining for usage in usages))
    return DiskUsage(capacity, used, remaining)


class Topology:
    """The nodes that may be given replicas, arranged for a quick random choice."""

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.nodes = [node for node in nodes if node.live and not node.leaving]
        self.racks: dict[str, list[Node]] = {}
        self.hosts: dict[str, list[Node]] = {}
        """By address, and by name for a task, whose node shares its address with others."""
        for node in self.nodes:
            self.racks.setdefault(node.rack, []).append(node)
            for host in {node.ip, node.address.name}:
                self.hosts.setdefault(host, []).append(node)
