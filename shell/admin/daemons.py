"""What `hdfs namenode` and `hdfs datanode` share: their options, and how they end."""

import argparse
import sys
from collections.abc import Callable

from minidoop.config import Configuration, SettingError, sources


def command_line_parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(program, allow_abbrev=False)
    parser.add_argument("-D", action="append", default=[], metavar="KEY=VALUE", dest="settings")
    parser.add_argument("-conf", action="append", default=[], metavar="FILE", dest="files")
    return parser


def load_settings(options: argparse.Namespace) -> Configuration:
    settings = Configuration(sources.read_conf_files(options.files))
    for text in options.settings:
        name, equals, value = text.partition("=")
        if not (equals and name.strip()):
            raise SettingError(f"Bad option -D {text}: expected -D property=value")
        settings[name.strip()] = value
    return Configuration.load(settings)


def exit_status(work: Callable[[], object]) -> int:
    """Run `work`, reporting in one line what an operator can mend."""
    try:
        work()
    except (OSError, SettingError) as error:
        is_bare = isinstance(error, OSError) and error.strerror and not error.filename
        print(getattr(error, "strerror", None) if is_bare else error, file=sys.stderr, flush=True)
        return 1
    return 0
