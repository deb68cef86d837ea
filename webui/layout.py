"""How one file lies on the datanodes now, and how a job would cut it."""

import asyncio
from typing import NamedTuple

from mapreduce import splits
from minidoop.config import Configuration
from minidoop.protocol.messages import Address, Block, Entry
from namenode.blocks.manager import BlockManager
from namenode.blocks.nodes import Node
from namenode.state import State
from webui.cluster import state_of

WINDOW_BLOCKS = 12
_MAX_SPLITS = 48
_MAX_IDLE_LANES = 12
_OVERVIEW_CELLS = 60
_BLOCKS_AT_ONCE = 500
_HEALTH = ("ok", "short", "missing")  # from best to worst


class PlacedBlock(NamedTuple):
    number: int
    offset: int
    block: Block
    health: str
    replicas: dict[str, str]
    """By datanode's id: `ok`, `copying`, `silent`, `dead`, `corrupt` or `outdated`."""


class Lane(NamedTuple):
    address: Address
    state: str


class Layout(NamedTuple):
    health: list[str]
    """Of every block."""
    window: list[PlacedBlock]
    """The few blocks that are drawn."""
    lanes: list[Lane]

    @property
    def start(self) -> int:
        return self.window[0].offset if self.window else 0

    @property
    def end(self) -> int:
        return self.window[-1].offset + self.window[-1].block.length if self.window else 0

    def overview(self) -> list[tuple[range, str]]:
        """Divide the file into runs of blocks, each with the health of its worst."""
        total = len(self.health)
        step = WINDOW_BLOCKS * max(1, -(-total // (_OVERVIEW_CELLS * WINDOW_BLOCKS)))
        runs = [range(first, min(total, first + step)) for first in range(0, total, step)]
        return [
            (run, max(set(self.health[run.start : run.stop]), key=_HEALTH.index)) for run in runs
        ]


async def lay_out(state: State, entry: Entry, first: int) -> Layout:
    """Return every block's health, and the replicas of a few from number `first` on."""
    manager, blocks, health, offset = state.manager, [], [], 0
    while offset < entry.length:
        end = min(offset + _BLOCKS_AT_ONCE * entry.block_size, entry.length)
        if not (found := state.catalog.blocks_of(entry.id, offset, end)):
            break  # it has just been deleted or truncated
        blocks += found
        health += [_health(manager, block.id, entry.replication) for _, block in found]
        offset = found[-1][0] + found[-1][1].length
        await asyncio.sleep(0)

    nodes = sorted(manager.nodes.values(), key=lambda n: (n.rack, len(repr(n)), repr(n)))
    window = []
    for number in range(len(blocks))[min(first, len(blocks) - 1) :][:WINDOW_BLOCKS]:
        offset, block = blocks[number]
        replicas = {
            node.address.id: replica
            for node in nodes
            if (replica := _replica(manager, node, block.id))
        }
        window.append(PlacedBlock(number, offset, block, health[number], replicas))
    if len(nodes) > _MAX_IDLE_LANES:
        nodes = [node for node in nodes if any(node.address.id in b.replicas for b in window)]
    return Layout(health, window, [Lane(node.address, state_of(node)) for node in nodes])


def _health(manager: BlockManager, block_id: int, replication: int) -> str:
    live = sum(node.live for node in manager.blocks.sound.get(block_id, ()))
    return "ok" if live >= replication else "short" if live else "missing"


def _replica(manager: BlockManager, node: Node, block_id: int) -> str | None:
    if (sent := node.pending.get(block_id)) and sent.action == "copy":
        return "copying"
    if block_id not in node.blocks:
        return None
    if node.live and (damage := manager.blocks.damage_on(node, block_id)):
        return damage.value
    return "ok" if (state := state_of(node)) == "live" else state


class Cuts(NamedTuple):
    size: int | None
    """None if the file cannot be split."""
    total: int = 0
    shown: tuple[tuple[int, int, int], ...] = ()
    """The number, start and length of those that overlap the window."""
    problem: str = ""


def cut(entry: Entry, layout: Layout, conf: Configuration) -> Cuts:
    """Cut the file as text input, under the cluster's settings."""
    if entry.path.lower().endswith(splits.UNSPLITTABLE_SUFFIXES):
        return Cuts(None, 1, ((0, 0, entry.length),))
    try:
        size = splits.split_size(entry.block_size, *splits.size_limits(conf))
        every = splits.cut(entry.length, size)
    except ValueError as error:
        return Cuts(None, problem=str(error))
    first = min(layout.start // size, len(every) - 1)
    near = enumerate(every[first : first + _MAX_SPLITS], first)
    return Cuts(size, len(every), tuple((n, *split) for n, split in near if split[0] < layout.end))
