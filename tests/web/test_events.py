"""Recent events: what the block manager records, and what each caller is shown."""

from minidoop.client.namenode import NamenodeClient
from minidoop.protocol.membership import Disk, Usage
from minidoop.protocol.messages import Address
from namenode.blocks.events import KEPT_OF_EACH_KIND, Kind
from namenode.blocks.nodes import Node, total_usage
from tests.storage.test_decisions import World
from tests.waiting import eventually
from tests.web.conftest import client


def story(world):
    """Return the events since the last call, oldest first."""
    logs = world.manager.events.by_kind.values()
    events = sorted(event for log in logs for event in log)
    for log in logs:
        log.clear()
    return [f"{event.kind} {event.node} {event.damage}".strip() for event in events]


def test_a_death_and_a_return_are_told_in_order():
    world = World("aaa")
    assert {"namenode_started", "node_joined n2", "safe_mode_left"} < set(story(world))
    world.write(2, on=["n0", "n1"])
    world.nodes["n0"].up = False
    world.run(30)
    assert story(world) == ["node_silent n0", "node_dead n0", "replica_copied n2"]
    world.nodes["n0"].up = True
    world.run(10)
    assert [line.split()[0] for line in story(world)] == ["node_back", "replica_dropped"]


def test_corruption_retiring_and_safe_mode_are_told_once():
    world = World("aaa")
    block_id = world.write(3)
    story(world)
    for _ in range(2):
        world.manager.safe_mode.enter()
        world.manager.mark_corrupt(block_id, 0, ["n1"])
    world.run(5)
    assert story(world) == ["safe_mode_entered", "replica_corrupt n1"]
    world.manager.safe_mode.leave()
    world.run(5)
    assert story(world) == ["safe_mode_left", "replica_copied n1 corrupt"]

    world.manager.exclude(["n2"])
    world.run(5)
    assert story(world) == ["node_retiring n2"]  # its replica has nowhere to go
    world.set_replication(block_id, 2)
    world.run(5)
    world.manager.exclude([])
    assert story(world) == ["node_retired n2", "node_in_service n2"]


def test_a_flood_of_copies_is_bounded_and_leaves_its_cause():
    world = World("aaa")
    for _ in range(KEPT_OF_EACH_KIND + 50):
        world.write(2, on=["n0", "n1"])
    world.nodes["n0"].up = False
    world.run(30)
    events = world.manager.events.by_kind
    assert (len(events[Kind.REPLICA_COPIED]), len(events[Kind.NODE_DEAD])) == (KEPT_OF_EACH_KIND, 1)


def test_events_follow_a_file_and_are_shown_only_to_its_readers(new_cluster):
    cluster = new_cluster(2, {"dfs.replication": 2})
    fs, token = cluster.fs, NamenodeClient(cluster.conf, user="guest").call("tokens.issue")
    fs.write_many([("/damaged", b"content"), ("/other", b"content")])
    node = cluster.corrupt("/damaged")
    fs.read_bytes("/damaged")
    fs.rename("/damaged", "/renamed")
    with (
        client(cluster) as owner,
        client(cluster, headers={"Authorization": f"Bearer {token}"}) as guest,
    ):

        def of_replicas(http, **query):
            events = http.get("/api/v1/events", params=query).json()
            return [
                (each["kind"], each["node"], each["path"]) for each in events if each["block_id"]
            ]

        told = [("replica_copied", node, "/renamed"), ("replica_corrupt", node, "/renamed")]
        eventually(lambda: of_replicas(owner) == told)
        assert of_replicas(guest) == of_replicas(guest, path="/renamed") == told
        assert of_replicas(owner, path="/other") == []
        fs.chmod("/renamed", 0o600)
        assert of_replicas(guest) == []
        assert "renamed" in owner.get("/").text and "renamed" not in guest.get("/").text
        assert guest.get("/api/v1/events?path=/renamed").status_code == 403

        fs.chmod("/renamed", 0o644)
        fs.chmod("/", 0o711)  # the guest may read the file, but cannot find out its name
        assert (of_replicas(guest), of_replicas(guest, path="/renamed")) == ([], told)


def test_only_nodes_on_one_disk_of_one_host_share_its_space():
    def node(ip, device, capacity):
        usage = Usage(capacity, 1, min(capacity, 40), disk=Disk(device, 100, 40))
        return Node(Address(*"      "), usage, ip)

    assert total_usage([node("a", 1, 100), node("a", 1, 100)]) == (100, 2, 40)
    assert total_usage([node("a", 1, 10), node("a", 1, 10)]) == (20, 2, 20)
    assert total_usage([node("a", 1, 100), node("a", 2, 100), node("b", 1, 100)]) == (300, 3, 120)
