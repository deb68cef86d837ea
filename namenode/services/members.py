"""What datanodes ask. Each call needs the cluster's secret."""

import errno
import time

from minidoop.protocol.membership import Heartbeat, Orders, Usage
from minidoop.protocol.messages import Address, Block
from minidoop.server.access import Caller
from namenode.services.base import Service, rpc


def _require_member(caller: Caller) -> None:
    if caller.proof != "secret":
        raise PermissionError(errno.EPERM, "Only a holder of the cluster's secret may do this")


class Members(Service):
    @rpc
    def cluster_id(self, caller: Caller) -> str:
        _require_member(caller)
        return self._state.cluster_id

    @rpc
    async def register(
        self, caller: Caller, cluster_id: str, address: Address, usage: Usage, pid: int = 0
    ) -> str:
        """Begin a new session for a datanode, and return its id."""
        if cluster_id != self.cluster_id(caller):
            raise OSError(
                errno.EXDEV, f"This is cluster {self._state.cluster_id}, not {cluster_id}"
            )
        # A directory that was wiped comes back under a new id, in the same place.
        replaced = [
            node.address.id
            for node in self._manager.nodes.values()
            if (node.address.host, node.address.directory) == (address.host, address.directory)
            and node.address.id != address.id
        ]

        def save() -> None:
            self._db.execute_many("DELETE FROM datanodes WHERE id = ?", zip(replaced))
            self._db.execute(
                "REPLACE INTO datanodes VALUES (:id, :name, :url, :host, :rack, :directory)",
                address._asdict(),
            )

        known = self._manager.nodes.get(address.id)
        if not known or known.address != address:
            await self._db.change(save)
        for node_id in replaced:
            self._manager.remove_node(node_id)
        session = self._manager.register(address, usage, time.monotonic(), caller.host)
        self._manager.nodes[address.id].pid = pid
        return session

    @rpc
    def heartbeat(self, caller: Caller, beat: Heartbeat) -> Orders:
        _require_member(caller)
        return self._manager.heartbeat(beat, time.monotonic())

    @rpc
    def blocks_to_scan(self, caller: Caller, block_ids: list[int]) -> list[Block]:
        """Describe the blocks that have bytes to check."""
        _require_member(caller)
        if self._manager.reports.unknown_blocks or not self._manager.may_heal:
            return []  # the namespace may be out of date
        records = self._catalog.records(block_ids).values()
        return [record.block for record in records if record.care.copies]
