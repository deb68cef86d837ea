"""Fill a cluster, break part of it at time 0, and let it heal."""

import statistics
from collections.abc import Sequence
from operator import attrgetter
from random import Random

from minidoop.config import Configuration
from minidoop.protocol.messages import Address
from namenode.blocks.healing import STREAM_BYTES
from namenode.blocks.manager import BlockManager
from simulator.clock import Clock
from simulator.network import Network, addresses
from simulator.storage.copies import Copies
from simulator.storage.scenario import Balance, Outcome, Sample, Scenario
from simulator.storage.stand_ins import UniformCatalog, VirtualDatanode

_MAX_SAMPLES = 200
_MAX_PLANNED = 20_000  # the blocks that a server looks at in a second


def simulate(scenario: Scenario) -> Outcome:
    return _Simulation(scenario).run()


class _Simulation:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._rng = Random(scenario.seed)
        self._conf = conf = Configuration(scenario.settings)
        self._heartbeat_s = conf.get_seconds("dfs.heartbeat.interval")
        self._catalog = UniformCatalog(scenario.block_size, scenario.replication)
        self._manager = BlockManager(conf, self._catalog, (), self._rng, 0)
        self._manager.safe_mode.leave()
        nodes = addresses(scenario.datanodes, scenario.racks)
        self._copies = Copies(Network(nodes, scenario.node_bandwidth, scenario.rack_bandwidth))
        self._racks = [node.rack for node in nodes[: scenario.racks]]
        self._datanodes = list(map(self._join, nodes))

    def run(self) -> Outcome:
        scenario, healer = self._scenario, self._manager.healer
        self._fill()
        balance_before = _balance(self._datanodes)

        failed_racks = self._rng.sample(self._racks, scenario.fail_racks)
        spared = [each for each in self._datanodes if each.node.rack not in failed_racks]
        alive = set(spared) - set(self._rng.sample(spared, scenario.fail_nodes))
        survivors = [each for each in self._datanodes if each in alive]
        failed = [each.node for each in self._datanodes if each not in alive]

        detected_s = self._manager.dead_after_s if failed else 0
        recovery = self._heal(survivors, detected_s)
        healed_s = max([detected_s, *(each.finished_s for each in survivors)])
        recovery[-1] = Sample(round(healed_s, 2), recovery[-1].under_replicated)
        return Outcome(
            scenario=scenario,
            failed_nodes=[node.address.name for node in failed],
            failed_racks=[rack for rack in self._racks if rack in failed_racks],
            replicas_lost=sum(len(node.blocks) for node in failed),
            blocks_lost=len(healer.missing),
            expected_blocks_lost=scenario.expected_losses(),
            blocks_under_replicated=len(healer.under_replicated),
            seconds_to_detect=detected_s,
            seconds_to_heal=recovery[-1].seconds,
            blocks_copied=healer.copied_bytes // scenario.block_size,
            bytes_copied=healer.copied_bytes,
            bytes_across_racks=self._copies.bytes_across_racks,
            balance_before=balance_before,
            balance_after=_balance(survivors),
            recovery=[*recovery[: -1 : len(recovery) // _MAX_SAMPLES + 1], recovery[-1]],
        )

    def _join(self, address: Address) -> VirtualDatanode:
        block_size = self._scenario.block_size
        datanode = VirtualDatanode(
            address, self._manager, self._copies, block_size, self._heartbeat_s
        )
        datanode.due_s = self._rng.uniform(0, self._heartbeat_s)
        return datanode

    def _fill(self) -> None:
        scenario, manager = self._scenario, self._manager
        self._catalog.count = scenario.blocks
        for block_id in range(scenario.blocks):
            pipeline = manager.choose_pipeline(scenario.replication, scenario.block_size)
            manager.expect(block_id, pipeline)

    def _heal(self, survivors: list[VirtualDatanode], detected_s: float) -> list[Sample]:
        manager, healer = self._manager, self._manager.healer
        # Looking at many more blocks than the nodes can take on would only find them busy.
        streams = self._conf.get_int("dfs.namenode.replication.max-streams")
        at_once = len(survivors) * streams * max(1, STREAM_BYTES // self._scenario.block_size)
        limit = min(at_once, _MAX_PLANNED)
        samples, clock = [], Clock()
        clock.advance_to(detected_s + 0.001)
        while True:
            # One sort is much cheaper than an alarm for each heartbeat.
            due = [each for each in survivors if each.due_s <= clock.now_s]
            for datanode in sorted(due, key=attrgetter("due_s")):
                datanode.run_until(clock.now_s)
            manager.tick(clock.now_s, limit=0)
            while healer.has_backlog:  # as a real namenode does, in quick ticks
                healer.review(_MAX_PLANNED)
            healer.plan(limit or _MAX_PLANNED)
            samples.append(Sample(round(clock.now_s, 2), len(healer.under_replicated)))
            if healer.is_idle:
                return samples
            clock.advance_to(clock.now_s + max(self._heartbeat_s / 3, self._copies.mean_s / 10))


def _balance(datanodes: Sequence[VirtualDatanode]) -> Balance:
    counts = [len(datanode.node.blocks) for datanode in datanodes] or [0]
    mean, stdev = statistics.fmean(counts), statistics.pstdev(counts)
    return Balance(min(counts), round(mean, 2), max(counts), round(stdev, 2))
