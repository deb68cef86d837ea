"""Let someone else in: print a token for USER, to send as delegation= or in $MINIDOOP_TOKEN."""

import argparse
import sys

from minidoop.cluster.autostart import file_system
from minidoop.config import Configuration


def main(args: list[str]) -> int:
    parser = argparse.ArgumentParser("minidoop token", description=__doc__)
    parser.add_argument("user", nargs="?", metavar="USER", help="default: you")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--expires", metavar="DURATION", help="such as 90s or 12h; default: 7d")
    action.add_argument("--revoke", action="store_true", help="cancel the token on standard input")
    action.add_argument("--revoke-all", action="store_true", help="cancel all of USER's tokens")
    options = parser.parse_args(args)

    conf = Configuration.load()
    holder = file_system("", conf, user=options.user).namenode
    if options.revoke:
        holder.call("tokens.cancel", sys.stdin.readline().strip())
    elif options.revoke_all:
        count = file_system("", conf).namenode.call("tokens.cancel_all", holder.user)
        print(f"Revoked {count} of {holder.user}'s tokens.")
    else:
        life_s = conf.get_seconds("dfs.namenode.delegation.token.max-lifetime", unit="ms")
        if options.expires:
            life_s = Configuration({"--expires": options.expires}).get_seconds("--expires")
        print(holder.call("tokens.issue", "", round(1000 * life_s)))
    return 0
