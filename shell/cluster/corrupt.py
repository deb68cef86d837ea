"""Flip a byte in one replica of a file, behind its datanode's back."""

import argparse

from minidoop import connect
from minidoop.cluster.faults import corrupt_replica
from minidoop.host.paths import split_uri


def main(args: list[str]) -> int:
    parser = argparse.ArgumentParser("minidoop corrupt", description=__doc__)
    parser.add_argument("path", metavar="PATH")
    parser.add_argument("--block", type=int, default=0, metavar="N", help="default: 0, the first")
    parser.add_argument("--node", help="default: the one that a reader tries first")
    parser.add_argument("--force", action="store_true", help="even if it is the last good replica")
    options = parser.parse_args(args)
    fs = connect(options.path if split_uri(options.path).scheme else None)
    node = corrupt_replica(
        fs, options.path, block=options.block, node=options.node, force=options.force
    )
    print(
        f"Damaged block {options.block} of {fs.absolute(options.path)} on {node}. "
        "The namenode learns of it when that replica is next read."
    )
    return 0
