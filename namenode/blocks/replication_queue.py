"""Blocks that wait to have replicas copied or dropped, like HDFS's low-redundancy queues."""

from collections import deque
from dataclasses import dataclass

from namenode.blocks.nodes import Node


@dataclass(slots=True)
class QueuedBlock:
    block_id: int
    holders: tuple[Node, ...]
    """The nodes that held it when it was queued; emptied when it is discarded."""


class ReplicationQueue:
    """Keeps each block's holders, so that skipping one whose nodes are busy needs no look-up."""

    def __init__(self) -> None:
        self._by_id: dict[int, QueuedBlock] = {}
        self._order: deque[QueuedBlock] = deque()

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, block_id: int, holders: tuple[Node, ...]) -> None:
        if len(self._order) > 2 * len(self._by_id):
            self._order = deque(queued for queued in self._order if queued.holders)
        self._by_id[block_id] = queued = QueuedBlock(block_id, holders)
        self._order.append(queued)

    def discard(self, block_id: int) -> None:
        if queued := self._by_id.pop(block_id, None):
            queued.holders = ()

    def take(self, count: int) -> list[QueuedBlock]:
        """Return the first `count`, each of which must then be deferred or discarded."""
        taken: list[QueuedBlock] = []
        while count:
            if (queued := self._order.popleft()).holders:
                taken.append(queued)
                count -= 1
        return taken

    def defer(self, blocks: list[QueuedBlock]) -> None:
        self._order += blocks
