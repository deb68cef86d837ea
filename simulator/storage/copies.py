"""How long copies take."""

from collections import defaultdict

from minidoop.protocol.messages import Address
from simulator.network import Network, Resource


class Copies:
    """Each link carries copies in turn. A copy ends when its slowest link is done."""

    def __init__(self, network: Network) -> None:
        self.bytes_across_racks = 0
        self._network = network
        self._free_s: dict[Resource, float] = defaultdict(float)
        self._count, self._total_s = 0, 0.0

    @property
    def mean_s(self) -> float:
        return self._total_s / max(1, self._count)

    def begin(self, source: Address, target: Address, length: int, now_s: float) -> float:
        """Return when the copy ends."""
        end_s, free_s = now_s, self._free_s
        for link in self._network.route(source, target):
            if link.capacity:
                free_s[link] = max(now_s, free_s[link]) + length / link.capacity
                end_s = max(end_s, free_s[link])
        if source.rack != target.rack:
            self.bytes_across_racks += length
        self._count += 1
        self._total_s += end_s - now_s
        return end_s
