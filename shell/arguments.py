"""Options that several subcommands take."""

import argparse


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise argparse.ArgumentTypeError(f"expected key=value, not {text!r}")
    return name.strip(), value


def port(text: str) -> int:
    if not 0 <= int(text) < 65536:
        raise argparse.ArgumentTypeError(f"expected 0 to 65535, not {text}")
    return int(text)


def add_settings_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-D", type=_setting, action="append", default=[], metavar="KEY=VALUE")
