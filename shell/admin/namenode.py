"""`hdfs namenode`: run the namenode with its web UI, or format or restore its namespace."""

import errno
import os
import sys

from minidoop.config import Configuration
from minidoop.config.home import Home
from minidoop.host.directory_lock import DirectoryLock
from namenode.daemon import format_namespace, serve
from namenode.namespace import store
from shell.admin.daemons import command_line_parser, exit_status, load_settings
from webui import mount_pages


def main(args: list[str]) -> int:
    return exit_status(lambda: _run_command(args))


def launch(conf: Configuration) -> int:
    """The launcher's entry point."""
    return exit_status(lambda: serve(conf, mount_pages))


def _run_command(args: list[str]) -> None:
    parser = command_line_parser("hdfs namenode")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("-format", action="store_true", help="begin an empty namespace")
    action.add_argument("-restore", metavar="FILE", help="go back to a -fetchImage backup")
    parser.add_argument("-force", action="store_true", help="replace a namespace without asking")
    parser.add_argument("-nonInteractive", action="store_true", help="fail instead of asking")
    options = parser.parse_args(args)
    conf = load_settings(options)
    if not (options.format or options.restore):
        return serve(conf, mount_pages)

    directory = Home(conf).namenode_dir
    DirectoryLock(directory)
    path = store.path_in(directory)
    question = "Re-format filesystem" if options.format else "Replace the namespace"
    if os.path.exists(path) and not options.force:
        print(f"{question} in Storage Directory {directory} ? (Y or N) ", end="", flush=True)
        answer = "" if options.nonInteractive else sys.stdin.readline()
        if answer.strip().lower() not in ("y", "yes"):
            raise OSError(errno.ECANCELED, f"Aborted; {directory} is as it was.")
    if options.format:
        format_namespace(conf, path)
    else:
        store.restore(options.restore, path)
    done = "formatted" if options.format else "restored"
    return print(f"Storage directory {directory} has been successfully {done}.")
