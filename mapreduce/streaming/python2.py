"""Recognising Python 2, whose scripts often run on Python 3 with other results, as in `7 / 2`."""

import codecs
import os
import re
from collections.abc import Iterable

PROGRAMS = ("python2.7", "python2")
_VERSIONED = re.compile(
    r"(python|pypy|py|anaconda|miniconda)[-@]?2(\.?[0-7](\.\d+)?)?(\.exe)?|2\.[4-7](\.\d+)?",
    re.IGNORECASE,
)
_UNVERSIONED = re.compile(r"python(\.exe)?")


def is_unversioned(program: str) -> bool:
    return bool(_UNVERSIONED.fullmatch(re.split(r"[/\\]", program)[-1]))


def is_python2(program: str) -> bool:
    r"""A plain `python` has the version of its directory, as in `C:\Python27\python.exe`."""
    parts = re.split(r"[/\\]", program)
    return any(map(_VERSIONED.fullmatch, parts[-3:] if is_unversioned(program) else parts[-1:]))


def script_in(arguments: Iterable[str]) -> str:
    """Return the script among an interpreter's arguments, or "" if it runs none, as with `-c`."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            return word
        if re.match("-[^-WXQ]*[cm]", word):
            break
        if re.fullmatch("-[^-WXQ]*[WXQ]", word):
            next(words, None)  # the option's value
    return ""


def named_by(script: bytes) -> str | None:
    """Return the Python 2 in the `#!` line of a script, given its first bytes."""
    line = script.removeprefix(codecs.BOM_UTF8).partition(b"\n")[0]
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    return next(filter(is_python2, words), None)
