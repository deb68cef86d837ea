"""Loading a snapshot in a task. The pickles that `pickler.py` makes call these functions."""

import builtins
import functools
import io
import pickle
import re
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from cloudpickle import cloudpickle

from mapreduce.errors import MisuseError
from mapreduce.records import objects

Owner = ModuleType | type
_METHODS = (FunctionType, staticmethod, classmethod, property)
_DUCKDB_CONTENTS = """
    SELECT coalesce(path, table_name), CASE WHEN path IS NULL THEN estimated_size END
    FROM duckdb_databases() AS d LEFT JOIN duckdb_tables() USING (database_name)
    WHERE NOT d.internal GROUP BY ALL ORDER BY ALL
"""


def load(snapshot: bytes) -> Any:
    """Return the job, and give its modules and classes the driver's variables."""
    job, *owners, classes = iter(pickle.Unpickler(io.BytesIO(snapshot)).load, None)
    for owner, variables, virtual_subclasses in owners:
        _set_variables(owner, variables)
        for subclass in virtual_subclasses:
            owner.register(subclass)
    for copied in classes.values():
        with suppress(KeyError):  # so that `pickle` finds it
            vars(sys.modules[copied.__module__]).setdefault(copied.__qualname__, copied)
    objects.share_classes(classes)
    return job


def variables_of(owner: Owner) -> dict[str, Any]:
    """Return what a program may have set, without what Python and metaclasses keep there."""
    if isinstance(owner, ModuleType):
        return {
            name: value for name, value in vars(owner).items() if not name[:2] == name[-2:] == "__"
        }
    return {
        name: value
        for name, value in vars(owner).items()
        if isinstance(value, _METHODS)
        or not (name[0] == name[-1] == "_" or hasattr(type(value), "__get__"))
    }


def _set_variables(owner: Owner, variables: Mapping[str, Any]) -> None:
    imported = variables_of(owner)
    if isinstance(owner, ModuleType):
        for name in imported.keys() - variables.keys():
            delattr(owner, name)
    for name, value in variables.items():
        if name not in imported or imported[name] is not value:
            setattr(owner, name, value)


def blank_module(attributes: Mapping[str, Any], is_imported: bool) -> ModuleType:
    module = ModuleType(attributes.get("__name__", ""))
    # C code that imports, such as `strptime` and `pyarrow.array`, needs `__builtins__`.
    vars(module).update(attributes, __builtins__=vars(builtins))
    if is_imported:
        sys.modules[module.__name__] = module
    return module


def same(value: Any) -> Any:
    return value


def blank_function(code: CodeType, home: ModuleType, closure: Any) -> FunctionType:
    return FunctionType(code, vars(home), closure=closure)


def fill_function(function: FunctionType, state: tuple[dict[str, Any], ...]) -> None:
    attributes, variables, _needed = state
    function.__globals__.update(variables)
    for name, value in attributes.items():
        setattr(function, name, value)


def blank_class(hooks: Sequence[tuple[type, str]], make: Any, arguments: Sequence[Any]) -> Any:
    """The hooks have run in the driver, and what they did there is being copied too."""
    with ExitStack() as stack:
        for owner, name in hooks:
            if name in vars(owner):
                stack.callback(setattr, owner, name, vars(owner)[name])
                delattr(owner, name)
        return make(*arguments)


def fill_class(kind: type, state: tuple[Any, Sequence[tuple[Enum, dict[str, Any]]]]) -> None:
    attributes, members = state
    cloudpickle._class_setstate(kind, attributes)
    for member, variables in members:
        vars(member).update(variables)


def cached(function: FunctionType, parameters: Mapping[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def parts_of(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return getattr(value, "__dict__", {})


def fingerprint(value: Any) -> str:
    """Tell apart, as far as can be seen, two objects that cannot be copied."""
    kind = type(value)
    if kind is FunctionType:
        return f"{value.__code__.co_qualname} {value.__code__.co_code.hex()}"
    with suppress(Exception):
        # A database in memory is known by what it holds, and any other by its file.
        if kind.__module__ == "sqlite3":
            *_, file = value.execute("PRAGMA database_list").fetchone()
            return str(file or zlib.crc32("".join(value.iterdump()).encode()))
        if kind.__name__ == "DuckDBPyConnection":
            return str(value.cursor().execute(_DUCKDB_CONTENTS).fetchall())
        return re.sub(r"0x\w+|\[.*?\]", "", repr(value))  # without its address or its status
    return ""


def remade(owner: Owner, keys: Sequence[Any], kind: str, expected: str) -> Any:
    """Return what importing has put in the place of an object that could not be copied."""
    with suppress(KeyError):
        value = functools.reduce(lambda whole, key: parts_of(whole)[key], keys, owner)
        if (type(value).__name__, fingerprint(value)) == (kind, expected):
            return value
    return Missing(
        f"{owner.__name__}.{keys[0]} holds a {kind} that cannot be sent to a task, and importing "
        "its module does not make the same. Make it in a mapper's or reducer's setup method"
    )


class Missing:
    """Stands for an object that neither came with the job nor was remade. Any use of it fails."""

    def __init__(self, message: str) -> None:
        self._message = message

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise MisuseError(self._message)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    __bool__ = __call__ = __contains__ = __enter__ = __eq__ = __getitem__ = _refuse
    __iter__ = __len__ = __next__ = __str__ = _refuse
    __hash__ = object.__hash__
