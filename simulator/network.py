"""Nodes in racks, and the links that a transfer between two of them crosses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from minidoop.protocol.messages import Address

ResourceKind = Literal["cores", "disks", "node links", "rack links", "the root link"]


@dataclass(eq=False, slots=True)
class Resource:
    kind: ResourceKind
    capacity: float | None
    """Bytes a second, or a number of cores. `None` is no limit."""


class Duplex(NamedTuple):
    outward: Resource
    inward: Resource


def addresses(datanodes: int, racks: int) -> list[Address]:
    """Name the nodes, and deal them to the racks in turn."""
    names = (f"dn{number + 1}" for number in range(datanodes))
    return [
        Address(name, name, "", name, f"/rack{number % racks + 1}", "")
        for number, name in enumerate(names)
    ]


class Network:
    """A tree: each node has a link to its rack, and each rack has one to the root."""

    def __init__(
        self,
        nodes: Sequence[Address],
        node_bandwidth: float | None,
        rack_bandwidth: float | None,
        root_bandwidth: float | None = None,
    ) -> None:
        self.nodes = {node.id: _duplex("node links", node_bandwidth) for node in nodes}
        self.racks = {node.rack: _duplex("rack links", rack_bandwidth) for node in nodes}
        self.root = Resource("the root link", root_bandwidth)

    def route(self, source: Address, target: Address) -> list[Resource]:
        if source is target:
            return []
        links = [self.nodes[source.id].outward, self.nodes[target.id].inward]
        if source.rack != target.rack:
            links += self.racks[source.rack].outward, self.root, self.racks[target.rack].inward
        return links


def _duplex(kind: ResourceKind, bandwidth: float | None) -> Duplex:
    return Duplex(Resource(kind, bandwidth), Resource(kind, bandwidth))
