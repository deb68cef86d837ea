"""Loading a snapshot in a task. The pickles that `snapshot.py` makes call these functions."""

import builtins
import functools
import io
import pickle
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from cloudpickle import cloudpickle

from mapreduce.errors import RecordError
from mapreduce.records import objects

Owner = ModuleType | type
_METHODS = (FunctionType, staticmethod, classmethod, property)


def load(snapshot: bytes) -> Any:
    """Return the job, with its modules and classes made anew."""
    # Otherwise cloudpickle hands back the classes that the last task used.
    cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.clear()
    job, *owners, classes = _pickles_in(snapshot)
    for owner, variables in owners:
        _set_variables(owner, variables)
    for copied in classes:
        with suppress(KeyError):  # so that `pickle` finds it
            vars(sys.modules[copied.__module__]).setdefault(copied.__qualname__, copied)
    objects.share_classes(classes)
    return job


def _pickles_in(snapshot: bytes) -> list[Any]:
    unpickler = pickle.Unpickler(io.BytesIO(snapshot))
    return list(iter(unpickler.load, None))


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


def blank_module(attributes: Mapping[str, Any]) -> ModuleType:
    module = sys.modules[attributes["__name__"]] = ModuleType(attributes["__name__"])
    vars(module).update(attributes)
    return module


def same(value: Any) -> Any:
    return value


def blank_function(
    code: CodeType, home: ModuleType | dict[str, Any], closure: tuple[CellType, ...] | None
) -> FunctionType:
    namespace = home if isinstance(home, dict) else vars(home)
    # C code that imports, such as `strptime` and `pyarrow.array`, needs this in its caller.
    namespace.setdefault("__builtins__", vars(builtins))
    return FunctionType(code, namespace, closure=closure)


def fill_function(function: FunctionType, state: tuple[dict[str, Any], ...]) -> None:
    attributes, variables, _submodules = state
    function.__globals__.update(variables)
    for name, value in attributes.items():
        setattr(function, name, value)


def blank_cell() -> CellType:
    return CellType()


def fill_cell(cell: CellType, state: tuple[Any]) -> None:
    (cell.cell_contents,) = state


def fill_object(instance: object, attributes: Mapping[str, Any]) -> None:
    vars(instance).update(attributes)


def cached(function: FunctionType, parameters: Mapping[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def parts_of(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return getattr(value, "__dict__", {})


def remade(owner: Owner, keys: Sequence[Any], kind: str) -> Any:
    """Return what importing has put in the place of an object that could not be copied."""
    with suppress(KeyError):
        value = functools.reduce(lambda whole, key: parts_of(whole)[key], keys, owner)
        if type(value).__name__ == kind:
            return value
    return Missing(
        f"{owner.__name__}.{keys[0]} holds a {kind}, which cannot be sent to a task. "
        "Make it in a mapper's or reducer's setup method"
    )


class Missing:
    """Stands for an object that neither came with the job nor was remade. Any use of it fails."""

    def __init__(self, message: str) -> None:
        self._message = message

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise RecordError(self._message)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    __bool__ = __call__ = __contains__ = __enter__ = __eq__ = __getitem__ = _refuse
    __iter__ = __len__ = __next__ = __str__ = _refuse
    __hash__ = object.__hash__
