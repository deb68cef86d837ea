"""Hadoop's path syntax, in which `%`, `#` and `?` are ordinary characters of a name."""

import os
import posixpath
import re
from typing import NamedTuple

PathLike = str | os.PathLike[str]


class Uri(NamedTuple):
    scheme: str
    authority: str
    path: str


def split_uri(text: PathLike) -> Uri:
    """Split `scheme://authority/path` or `scheme:/path`. Anything else is only a path."""
    text = os.fspath(text)
    if match := re.match(r"([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)|(?=/))", text):
        return Uri(match[1].lower(), match[2] or "", text[match.end() :])
    return Uri("", "", text)


def normalize(path: str) -> str:
    """Drop `.`, `..` and repeated or trailing slashes."""
    normal = posixpath.normpath(path)
    return normal[1:] if normal.startswith("//") else normal


def is_within(path: str, directory: str) -> bool:
    """Whether `path` is `directory` or lies beneath it. Both are normalized."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def local_by_default(path: PathLike) -> str:
    """Return the URI of a side file, for which a bare path means the local disk."""
    return os.fspath(path) if split_uri(path).scheme else "file:" + os.path.join(os.getcwd(), path)
