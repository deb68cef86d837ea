"""What the storage tests share."""

import errno
import random
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from minidoop.protocol.replica_files import data_path
from tests.waiting import eventually

# Deaths are noticed within two seconds.
QUICK = {"dfs.heartbeat.interval": "200ms", "dfs.namenode.heartbeat.recheck-interval": 600}
# Orders flow quickly, but a node that is slow or stopped is never taken for dead.
STEADY = {"dfs.heartbeat.interval": "200ms", "dfs.namenode.heartbeat.recheck-interval": 60_000}
OVER_HTTP = {"dfs.client.read.shortcircuit": False}

http = httpx.Client(trust_env=False, timeout=60)


def noise(length, seed=0):
    return random.Random(seed).randbytes(length)


def put(fs, path, data, **options):
    with fs.create(path, overwrite=True, **options) as file:
        file.write(data)


def append(fs, path, data):
    with fs.append(path) as file:
        file.write(data)


def holders(fs, path):
    """Return the names of the nodes that have each block."""
    return [set(block.nodes) for block in fs.locate(path).blocks]


def replica_files(cluster):
    found = Path(cluster.home.path).glob("datanodes/*/blocks/*/blk_*")
    return {path for path in found if not path.suffix}


def replica_of(cluster, path, node, block=0):
    block_id = cluster.fs.located_file(path).blocks[block].block.id
    return Path(data_path(cluster.daemon(node).dir, block_id))


def wait_for_heartbeats(cluster, count=3):
    """Return once each running datanode has had `count` chances to be given orders."""

    secret = cluster.fs.namenode.headers()

    def heartbeats():
        for line in http.get(f"{cluster.url}/metrics", headers=secret).text.splitlines():
            if line.startswith('minidoop_calls_total{method="members.heartbeat"}'):
                return float(line.split()[-1])
        return 0

    wanted = heartbeats() + count * sum(bool(node.pid) for node in cluster.datanodes())
    eventually(lambda: heartbeats() >= wanted)


@contextmanager
def fails_with(name, match=None):
    with pytest.raises(OSError, match=match) as caught:
        yield caught
    assert errno.errorcode[caught.value.errno] == errno.errorcode[getattr(errno, name)]
