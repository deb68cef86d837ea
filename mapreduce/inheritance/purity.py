"""Telling that a job's code cannot change anything that outlasts its attempt.

Such attempts can follow each other in one process, which spares a fork for each. The test is narrow
on purpose: it passes plain functions that use their arguments, constants, each other and a few
stateless parts of the standard library. Whatever it does not know counts as impure.
"""

import builtins
import collections
import dis
import io
import operator
import re
from functools import partial
from itertools import pairwise
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from mapreduce import pickling
from mapreduce.inheritance.bytecode import with_inner_code
from mapreduce.inheritance.modules import package_of
from mapreduce.inheritance.snapshot import is_users

_CONSTANTS = {type(None), bool, int, float, complex, str, bytes, range, re.Pattern, re.RegexFlag}
_STATELESS_MODULES = {
    *("_bisect", "_hashlib", "_heapq", "datetime", "heapq", "itertools", "json", "math", "re"),
    *("statistics", "unicodedata", "urllib.parse", "zlib"),
}
_STATELESS_BUILTINS = (
    *("abs", "all", "any", "bool", "bytearray", "bytes", "chr", "dict", "divmod", "enumerate"),
    *("filter", "float", "format", "frozenset", "hash", "hex", "int", "isinstance", "iter", "len"),
    *("list", "map", "max", "min", "next", "ord", "pow", "print", "range", "repr", "reversed"),
    *("round", "set", "sorted", "str", "sum", "tuple", "zip"),
)
_STATELESS = {
    *(getattr(builtins, name) for name in _STATELESS_BUILTINS),
    *(collections.Counter, collections.defaultdict, collections.deque, operator.itemgetter),
    *(kind for kind in vars(builtins).values() if type(kind) is type and Exception in kind.__mro__),
}
_CHANGING_STEPS = {
    *("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"),
    *("IMPORT_NAME", "LOAD_BUILD_CLASS", "LOAD_NAME"),
}
_ATTRIBUTE_STEPS = ("LOAD_ATTR", "LOAD_METHOD")
_UNKNOWN = object()


def is_pure(job: object) -> bool:
    try:
        _Inspector(io.BytesIO()).dump(job)
    except Exception:
        return False
    return True


class _Inspector(pickling.Pickler):
    """Walks through our own objects to the user's code in them."""

    def reducer_override(self, value: Any) -> Any:
        if not (is_users(value) or _is_wrapper(value)):
            return super().reducer_override(value)
        if not _is_unchangeable(value, set()):
            raise LookupError(type(value))
        return tuple, ()


def _is_wrapper(value: object) -> bool:
    """Whether this is a library's callable that holds something, as `partial` and methods do."""
    owner = getattr(value, "__self__", None)
    if isinstance(value, type | FunctionType) or isinstance(owner, type | ModuleType):
        return False
    return callable(value) and package_of(type(owner or value).__module__) != "mapreduce"


def _is_unchangeable(value: Any, seen: set[FunctionType]) -> bool:
    """Whether pure code, given `value`, can neither change it nor change anything by calling it."""
    kind = type(value)
    if kind in (tuple, frozenset):
        is_flat = _CONSTANTS.issuperset(map(type, value))  # which is quick to see in a large one
        return is_flat or all(_is_unchangeable(item, seen) for item in value)
    if kind is partial:
        parts = value.func, *value.args, *value.keywords.values()
        return not vars(value) and _is_unchangeable(parts, seen)
    if kind is BuiltinFunctionType and not isinstance(value.__self__, ModuleType):
        return value.__self__ is not None and _is_unchangeable(value.__self__, seen)
    if kind in (type, BuiltinFunctionType, FunctionType):
        is_listed = value in _STATELESS or value.__module__ in _STATELESS_MODULES
        if is_listed and pickling.has_own_name(value) and not is_users(value):
            return True
        return kind is FunctionType and _is_pure_function(value, seen)
    return kind in _CONSTANTS


def _is_pure_function(function: FunctionType, seen: set[FunctionType]) -> bool:
    if function in seen:
        return True
    seen.add(function)
    held = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    held += [cell.cell_contents for cell in function.__closure__ or ()]
    for code in with_inner_code(function.__code__):
        if (read := _globals_read(code, function)) is None:
            return False
        held += read
    return not vars(function) and _is_unchangeable(tuple(held), seen)


def _globals_read(code: CodeType, function: FunctionType) -> list[object] | None:
    """Return the values that a part of `function` reads, or None if it may change any variable."""
    read = []
    steps = (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for step, following in pairwise(steps):  # the last step only leaves
        action, name = step.opname, step.argval
        if action in _CHANGING_STEPS:
            return None
        if action in ("STORE_DEREF", "DELETE_DEREF") and name in function.__code__.co_freevars:
            return None
        # These lead to a function's globals, and to the insides of a `partial` or of our objects.
        if action in _ATTRIBUTE_STEPS and re.fullmatch("_.*|.*_frame|keywords", name):
            return None
        if action == "LOAD_GLOBAL":
            value = function.__globals__.get(name, vars(builtins).get(name, _UNKNOWN))
            read.append(_part_used(value, following))
    return read


def _part_used(value: Any, step: dis.Instruction) -> object:
    """Return as much of a global as the `step` that follows its name gets hold of."""
    kind, attribute = type(value), step.argval if step.opname in _ATTRIBUTE_STEPS else None
    if kind is ModuleType and attribute:
        return vars(value).get(attribute, _UNKNOWN)
    if kind in (set, list, dict) and step.opname == "CONTAINS_OP":
        return tuple(value)
    if kind is dict and attribute == "get":
        return tuple(value), tuple(value.values())
    return value
