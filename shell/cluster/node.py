"""Add, stop, start, pause, resume or slow down nodes of the local cluster."""

import argparse

from minidoop.cluster.control import Cluster
from minidoop.config import Configuration

_ACTIONS = {
    "stop": "end their processes; their replicas stay on disk",
    "start": "start them again",
    "pause": "freeze them, as a hung machine or a cut cable would",
    "resume": "let paused ones go on",
    "slow": "make their tasks take longer, as a failing machine would",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("minidoop node", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", help="start a new, empty datanode")
    add.add_argument("--rack", help="default: the next rack in turn")
    for name, meaning in _ACTIONS.items():
        action = actions.add_parser(name, help=meaning)
        action.add_argument("names", nargs="*", metavar="NODE", help="such as dn2, or namenode")
        action.add_argument("--rack", help="every datanode of a rack, such as /rack2")
        if name == "stop":
            action.add_argument("--kill", action="store_true", help="with SIGKILL, as in a crash")
        if name == "slow":
            meaning = "how many times longer; 1 undoes it"
            action.add_argument("--factor", type=float, required=True, metavar="F", help=meaning)
    return parser


def main(args: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(args)
    cluster = Cluster(Configuration.load())
    if options.action == "add":
        if not cluster.namenode().pid:
            cluster.start()
        added = cluster.daemon(cluster.add_datanode(options.rack))
        print(f"Added {added.name} in {added.rack}")
        return 0

    names = [*options.names, *(cluster.names_in_rack(options.rack) if options.rack else ())]
    if not (names := [cluster.daemon(name).name for name in dict.fromkeys(names)]):
        parser.error(f"name the nodes to {options.action}, or a --rack")
    if options.action == "stop":
        _report(names, cluster.stop(names, kill=options.kill), "Stopped", "was not running")
    elif options.action == "start":
        _report(names, cluster.start(names=names), "Started", "is already running")
    elif options.action == "slow":
        speed = "at full speed" if options.factor == 1 else f"{options.factor:g} times slower"
        for name in names:
            cluster.slow(name, options.factor)
            print(f"Tasks on {name} now run {speed}")
    else:
        act, done = {
            "pause": (cluster.pause, "Paused"),
            "resume": (cluster.resume, "Resumed"),
        }[options.action]
        for name in names:
            act(name)
            print(done, name)
    return 0


def _report(names: list[str], changed: list[str], done: str, otherwise: str) -> None:
    for name in names:
        print(f"{done} {name}" if name in changed else f"{name} {otherwise}")
