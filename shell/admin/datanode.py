"""`hdfs datanode`: run a datanode."""

from datanode.daemon import serve
from minidoop.config import Configuration
from shell.admin.daemons import command_line_parser, exit_status, load_settings


def main(args: list[str]) -> int:
    options = command_line_parser("hdfs datanode").parse_args(args)
    return exit_status(lambda: serve(load_settings(options)))


def launch(conf: Configuration) -> int:
    """The launcher's entry point."""
    return exit_status(lambda: serve(conf))
