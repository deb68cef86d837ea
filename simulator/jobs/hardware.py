"""The cluster's cores, disks and links, and what each stage of an attempt needs of them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

from namenode.blocks.nodes import Node, Topology
from namenode.blocks.placement import choose_targets
from simulator.jobs.profile import Work
from simulator.jobs.scenario import JobScenario
from simulator.network import Network, Resource, addresses

_MAX_PIPELINES = 8
"""A task that writes more blocks than this is simulated as writing fewer, longer ones."""


class Traffic(NamedTuple):
    input: float = 0
    shuffle: float = 0
    output: float = 0
    across_racks: float = 0


class Stage(NamedTuple):
    """A part of an attempt in which it uses the same resources throughout."""

    seconds: float
    """The least it takes, however fast they are."""
    amounts: Mapping[Resource, float]
    traffic: Traffic = Traffic()
    progress: float = 0
    """What it adds to the attempt's."""


class Hardware:
    def __init__(self, scenario: JobScenario, rng: Random) -> None:
        self._scenario, self._rng = scenario, rng
        names = addresses(scenario.datanodes, scenario.racks)
        self.nodes = [Node(address, ip=address.name, live=True) for address in names]
        self._topology = Topology(self.nodes)
        self._network = Network(
            names, scenario.node_bandwidth, scenario.rack_bandwidth, scenario.root_bandwidth
        )
        self._disks = {node: Resource("disks", scenario.disk_bandwidth) for node in self.nodes}
        shared = Resource("cores", scenario.cores)
        self._cores = {
            node: shared if scenario.one_machine else Resource("cores", scenario.cores)
            for node in self.nodes
        }
        # Every reducer reads from every map. Rather than follow each pair, follow the node and
        # the rack that have the most to send: the shuffle can go no faster than they do.
        self._sending_disk = Resource("disks", scenario.disk_bandwidth)
        self._sending_node = Resource("node links", scenario.node_bandwidth)
        self._sending_rack = Resource("rack links", scenario.rack_bandwidth)
        self.locate_map_output([(self.nodes[0], 1)])

    def place(self, writer: Node | None = None) -> list[Node]:
        """Choose the nodes for a block, as the namenode does."""
        host = writer.ip if writer else ""
        return choose_targets(
            self._topology, self._scenario.replication, self._rng, writer_host=host
        )

    def lose(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            node.live = False
        self._topology = Topology(self.nodes)

    def nearest(self, holders: Sequence[Node], reader: Node) -> Node:
        """Choose the replica to read. If none is left, pretend that some node has one."""
        if reader in holders:
            return reader
        live = [node for node in holders if node.live]
        in_rack = [node for node in live if node.rack == reader.rack]
        return self._rng.choice(in_rack or live or self._topology.nodes)

    def locate_map_output(self, outputs: Iterable[tuple[Node, float]]) -> None:
        """Note the node and the size of each map's output."""
        by_node: dict[Node, float] = defaultdict(float)
        by_rack: dict[str, float] = defaultdict(float)
        for node, size in outputs:
            by_node[node] += size
            by_rack[node.rack] += size
        total = sum(by_rack.values()) or 1
        self._node_shares = {node: size / total for node, size in by_node.items()}
        self._rack_shares = {rack: size / total for rack, size in by_rack.items()}
        self._fullest_node = max(by_node, key=by_node.__getitem__)
        self._fullest_rack = max(by_rack, key=by_rack.__getitem__)

    def start_up(self, seconds: float, node: Node) -> Stage:
        return Stage(seconds, {self._cores[node]: seconds})

    def map(self, work: Work, node: Node, source: Node) -> Iterator[Stage]:
        """Read from `source`, compute and write, all at the same time."""
        amounts = {self._cores[node]: work.cpu_s, self._disks[source]: work.input_bytes}
        amounts |= dict.fromkeys(
            self._network.route(source.address, node.address), work.input_bytes
        )
        traffic = Traffic(work.input_bytes, across_racks=amounts.get(self._network.root, 0))
        stage = Stage(work.seconds, amounts, traffic, progress=1)
        if self._scenario.reducers:
            amounts[self._disks[node]] = amounts.get(self._disks[node], 0) + work.output_bytes
            return iter([stage])
        return self._writing(stage, work.output_bytes, node)

    def fetch(self, size: float, node: Node) -> Stage:
        """Bring a reducer its partition of every map's output."""
        remote = size * (1 - self._node_shares.get(node, 0))
        off_rack = size * (1 - self._rack_shares.get(node.rack, 0))
        from_fullest = size * self._node_shares[self._fullest_node]
        amounts = {
            self._network.nodes[node.address.id].inward: remote,
            self._network.racks[node.rack].inward: off_rack,
            self._network.root: off_rack,
            self._sending_disk: from_fullest,
        }
        if node is not self._fullest_node:
            amounts[self._sending_node] = from_fullest
        if node.rack != self._fullest_rack:
            amounts[self._sending_rack] = size * self._rack_shares[self._fullest_rack]
        return Stage(0, amounts, Traffic(shuffle=size, across_racks=off_rack))

    def reduce(self, work: Work, node: Node) -> Iterator[Stage]:
        # The disk that sends the most takes its part of the output too.
        on_each_disk = work.output_bytes * self._scenario.replication / len(self.nodes)
        amounts = {self._cores[node]: work.cpu_s, self._sending_disk: on_each_disk}
        return self._writing(Stage(work.seconds, amounts, progress=1), work.output_bytes, node)

    def _writing(self, whole: Stage, size: float, writer: Node) -> Iterator[Stage]:
        """Cut a stage into parts, each of which also sends a block of output down a pipeline."""
        parts = max(1, min(math.ceil(size / self._scenario.block_size), _MAX_PIPELINES))
        for _ in range(parts):
            amounts = defaultdict(float, {key: n / parts for key, n in whole.amounts.items()})
            sender = writer
            for node in self.place(writer):
                for resource in (
                    *self._network.route(sender.address, node.address),
                    self._disks[node],
                ):
                    amounts[resource] += size / parts
                sender = node
            crossing = amounts[self._network.root]
            traffic = Traffic(whole.traffic.input / parts, 0, size / parts, crossing)
            yield Stage(whole.seconds / parts, amounts, traffic, 1 / parts)
