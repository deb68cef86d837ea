"""The names that compiled code refers to, its inner functions and classes included."""

import dis
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import resolve_name
from types import CodeType
from typing import NamedTuple


class References(NamedTuple):
    globals: frozenset[str]
    names: frozenset[str]
    """Of globals and attributes alike."""
    modules: frozenset[str]
    """All that it might import. Some of these are not modules."""


def with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner_code(constant)


def with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


@lru_cache(4096)
def references(code: CodeType, package: str | None) -> References:
    """`package` is where its relative imports start."""
    used: set[str] = set()
    names: set[str] = set()
    modules: set[str] = set()
    for part in with_inner_code(code):
        names.update(part.co_names)
        for text in part.co_consts:  # pandas reads `@name` in a query from its caller's globals
            used.update(re.findall(r"@(\w+)", text) if isinstance(text, str) else ())
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname.endswith(("_GLOBAL", "LOAD_NAME")):
                used.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                level, members = steps[index - 2].argval, steps[index - 1].argval
                with suppress(ImportError):
                    module = resolve_name("." * level + step.argval, package)
                    modules.update(with_parents(module))
                    modules.update(f"{module}.{member}" for member in members or ())
    return References(frozenset(used), frozenset(names), frozenset(modules))
