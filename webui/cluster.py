"""The front page: health, racks and nodes."""

from collections import Counter, defaultdict
from typing import NamedTuple

from starlette.responses import Response

from minidoop.protocol.messages import NodeReport
from namenode.blocks.nodes import Node
from webui.rendering import VisitParameter


class NodeCard(NamedTuple):
    report: NodeReport
    state: str
    incoming: int
    """Blocks that it is copying."""
    sources: list[str]


def state_of(node: Node) -> str:
    return "dead" if not node.live else "silent" if node.stale else "live"


async def overview(visit: VisitParameter) -> Response:
    manager = visit.services.state.manager
    report = visit.services.admin.report(visit.caller)
    racks = defaultdict(list)
    for described in report.nodes:
        node = manager.nodes[described.address.id]
        sources = [sent.source for sent in node.pending.values() if sent.action == "copy"]
        names = sorted({source.address.name for source in sources})
        racks[node.rack].append(NodeCard(described, state_of(node), len(sources), names))
    cards = [card for rack in racks.values() for card in rack]
    return await visit.page(
        "cluster.html",
        report=report,
        racks=sorted(racks.items(), key=lambda rack: (len(rack[0]), rack[0])),
        states=Counter(card.state for card in cards),
        copying=sum(card.incoming for card in cards),
        is_mending=not manager.healer.is_idle,
        most_replicas=max((node.blocks for node in report.nodes), default=0),
        blocks=len(manager.blocks.sound),
        usage=visit.services.admin.disk_usage(visit.caller),
        dead_after_s=manager.dead_after_s,
    )
