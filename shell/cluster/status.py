"""Show the local cluster's daemons."""

import argparse
import json

from minidoop.cluster.control import Cluster, Daemon
from minidoop.config import Configuration


def main(args: list[str]) -> int:
    parser = argparse.ArgumentParser("minidoop status", description=__doc__)
    parser.add_argument("--json", action="store_true", help="for scripts; a stopped pid is null")
    options = parser.parse_args(args)
    cluster = Cluster(Configuration.load())
    namenode, datanodes = cluster.namenode(), cluster.datanodes()
    if options.json:
        status = {
            "namenode": _fields(namenode, "url", "pid", "dir"),
            "datanodes": [_fields(node, "name", "url", "pid", "dir", "rack") for node in datanodes],
        }
        print(json.dumps(status, indent=2))
        return 0
    for name, url, pid, directory, rack, elsewhere in (namenode, *datanodes):
        state = f"pid {pid}" if pid else elsewhere or "stopped"
        print(f"{name:<9} {state:<12} {url if pid else '-':<23} {rack or '-':<14} {directory}")
    return 0


def _fields(daemon: Daemon, *names: str) -> dict[str, object]:
    fields = {name: getattr(daemon, name) for name in names}
    return fields | ({"elsewhere": daemon.elsewhere} if daemon.elsewhere else {})
