"""-find."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile

from minidoop.filesystem import globs
from shell.dfs.command import command
from shell.dfs.entry import Entry
from shell.dfs.shell import Shell

Step = Callable[[Entry], bool]
"""A test or an action. The steps after one that gives False are skipped."""

_LINE_ENDS = {"-print": "\n", "-print0": "\0"}


@command("-find", "<path> ... <expression> ...", least=0, dashed_operands=True)
def find(shell: Shell, args: list[str]) -> None:
    """Walk the paths, or the home directory, applying the expressions to each entry in turn.

    -name GLOB    go on only if the entry's name matches
    -iname GLOB   the same, ignoring case
    -print        print the path; implied at the end if nothing else prints
    -print0       print the path and a NUL
    -a, -and      may stand between two expressions
    """
    paths = list(takewhile(lambda arg: not arg.startswith("-"), args))
    steps = _parse(args[len(paths) :])
    for entry in shell.select(paths or ["."], recursive=True):
        all(step(entry) for step in steps)


def _parse(expression: list[str]) -> list[Step]:
    steps: list[Step] = []
    prints = False
    words = iter(expression)
    for word in words:
        if word in ("-name", "-iname"):
            if (pattern := next(words, None)) is None:
                raise ValueError(f"{word} needs a pattern")
            steps.append(_name_test(pattern, str.lower if word == "-iname" else str))
        elif word in _LINE_ENDS:
            steps.append(partial(_print, end=_LINE_ENDS[word]))
            prints = True
        elif word not in ("-a", "-and"):
            raise ValueError(f"Unexpected argument: {word}")
    return steps if prints else [*steps, _print]


def _name_test(pattern: str, fold: Callable[[str], str]) -> Step:
    matcher = globs.compile_name(fold(pattern))
    return lambda entry: matcher.fullmatch(fold(entry.name)) is not None


def _print(entry: Entry, end: str = "\n") -> bool:
    print(entry.shown, end=end)
    return True
