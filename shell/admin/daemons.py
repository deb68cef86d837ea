"""What `hdfs namenode` and `hdfs datanode` share: their options, and how they end."""

import argparse
import sys
from collections.abc import Callable

from minidoop.config import Configuration, SettingError, sources
from shell.arguments import add_settings_option
from shell.errors import describe


def command_line_parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(program, allow_abbrev=False)
    add_settings_option(parser)
    parser.add_argument("-conf", action="append", default=[], metavar="FILE", dest="files")
    return parser


def load_settings(options: argparse.Namespace) -> Configuration:
    settings = Configuration(sources.read_conf_files(options.files))
    settings.update(options.D)
    return Configuration.load(settings)


def exit_status(work: Callable[[], object]) -> int:
    """Run `work`, reporting in one line what an operator can mend."""
    try:
        work()
    except (OSError, SettingError) as error:
        print(describe(error), file=sys.stderr, flush=True)
        return 1
    return 0
