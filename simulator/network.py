"""How long copies take."""

from collections import defaultdict

from minidoop.protocol.messages import Address


class Network:
    """Each link carries transfers in turn. A transfer ends when its slowest link is done."""

    def __init__(self, node_bandwidth: int, rack_bandwidth: int) -> None:
        self.bytes_across_racks = 0
        self._node_bandwidth, self._rack_bandwidth = node_bandwidth, rack_bandwidth
        self._free_s: dict[tuple[str, str], float] = defaultdict(float)
        self._transfers, self._total_s = 0, 0.0

    @property
    def mean_transfer_s(self) -> float:
        return self._total_s / max(1, self._transfers)

    def transfer(self, source: Address, target: Address, length: int, now_s: float) -> float:
        """Begin a transfer, and return when it ends."""
        end_s = self._cross(source.id, target.id, length / self._node_bandwidth, now_s)
        if source.rack != target.rack:
            self.bytes_across_racks += length
            takes_s = length / self._rack_bandwidth
            end_s = max(end_s, self._cross(source.rack, target.rack, takes_s, now_s))
        self._transfers += 1
        self._total_s += end_s - now_s
        return end_s

    def _cross(self, sender: str, receiver: str, takes_s: float, now_s: float) -> float:
        free_s, outward, inward = self._free_s, (sender, "out"), (receiver, "in")
        free_s[outward] = max(now_s, free_s[outward]) + takes_s
        free_s[inward] = max(now_s, free_s[inward]) + takes_s
        return max(free_s[outward], free_s[inward])
