"""Hadoop's globs: `*`, `?`, `[a-z]`, `[^a]`, `{a,b/c}` and backslash escapes."""

import posixpath
import re
from collections.abc import Iterator
from typing import Protocol

from minidoop.host.paths import normalize
from minidoop.protocol.status import FileStatus

MAX_ALTERNATIVES = 100_000
_TOKEN = r"\\.|\[[!^]?(?:\\.|[^\]\\])+\]|."


class _Tree(Protocol):
    @property
    def working_directory(self) -> str: ...
    def find(self, path: str) -> FileStatus | None: ...
    def scandir(self, path: str) -> Iterator[FileStatus]: ...


class GlobError(ValueError):
    def __init__(self, cause: str, pattern: str) -> None:
        super().__init__(f"Illegal file pattern: {cause}: `{pattern}'")


def _tokens(pattern: str) -> list[str]:
    return re.findall(_TOKEN, pattern, re.DOTALL)


def has_wildcard(pattern: str) -> bool:
    return any(token[0] in "*?[{" for token in _tokens(pattern))


def escape(path: str) -> str:
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def unescape(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL)


def expand_braces(pattern: str) -> list[str]:
    """Return the brace-free patterns that `pattern` stands for."""
    heads = [""]
    open_groups: list[tuple[list[str], list[str]]] = []  # what precedes each, and its choices
    for token in _tokens(pattern):
        if token == "{":
            open_groups.append((heads, []))
            heads = [""]
        elif token == "," and open_groups:
            open_groups[-1][1].extend(heads)
            heads = [""]
        elif token == "}" and open_groups:
            before, choices = open_groups.pop()
            choices += heads
            if len(before) * len(choices) > MAX_ALTERNATIVES:
                raise GlobError(f"More than {MAX_ALTERNATIVES} alternatives", pattern)
            heads = [start + choice for start in before for choice in choices]
        else:
            heads = [head + token for head in heads]
    if open_groups:
        raise GlobError("Unclosed group", pattern)
    return heads


def _regex_of(token: str, pattern: str) -> str:
    if token == "[":
        raise GlobError("Unclosed character class", pattern)
    if token == "\\":
        raise GlobError("Missing escaped char", pattern)
    if token[0] != "[":
        return "." if token == "?" else re.escape(token[-1])
    negated = token[1] in "!^" and len(token) > 3
    members = re.findall(r"\\.|.", token[1 + negated : -1], re.DOTALL)
    body = "".join(member if member == "-" else re.escape(member[-1]) for member in members)
    return f"[{'^' * negated}{body}]"


def compile_name(pattern: str) -> re.Pattern[str]:
    """Compile the glob for one name; use `fullmatch`."""
    choices = []
    for choice in expand_braces(pattern):
        first, *rest = "".join(
            "\0" if token == "*" else _regex_of(token, pattern) for token in _tokens(choice)
        ).split("\0")
        # Atomic groups keep a pattern of many stars from backtracking without end.
        middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
        choices.append(first + middle + (f".*{rest[-1]}" if rest else ""))
    try:
        return re.compile("|".join(choices), re.DOTALL)
    except re.error as error:
        raise GlobError(error.msg, pattern) from None


def glob(fs: _Tree, pattern: str) -> list[FileStatus]:
    """Return what matches, sorted by path."""
    found: dict[str, FileStatus] = {}
    for choice in expand_braces(pattern):
        absolute = choice if choice[:1] == "/" else f"{escape(fs.working_directory)}/{choice}"
        found |= {status.path: status for status in _match(fs, "/", normalize(absolute).split("/"))}
    return [found[path] for path in sorted(found)]


def _match(fs: _Tree, directory: str, names: list[str]) -> Iterator[FileStatus]:
    wild = next((index for index, name in enumerate(names) if has_wildcard(name)), len(names))
    directory = posixpath.join(directory, *map(unescape, names[:wild]))
    matcher = compile_name(names[wild]) if wild < len(names) else None
    if (status := fs.find(directory)) is None:
        return
    if matcher is None:
        yield status
    elif status.is_dir:
        rest = names[wild + 1 :]
        for child in fs.scandir(directory):
            if matcher.fullmatch(child.name):
                if not rest:
                    yield child
                elif child.is_dir:
                    yield from _match(fs, child.path, rest)
