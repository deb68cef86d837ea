"""How to copy objects that pickle refuses or gets wrong, and that programs often hold."""

import pickle
import struct
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, ContextVar
from types import CellType
from typing import Any

Reduced = tuple[Any, ...]


def _cell(cell: CellType) -> Reduced:
    """Functions that share a variable go on sharing it, which they do not under cloudpickle."""
    if cell == CellType():
        return _blank_cell, ()
    return _blank_cell, (), (cell.cell_contents,), None, None, _fill_cell


def _blank_cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, state: tuple[Any]) -> None:
    (cell.cell_contents,) = state


def _context_variable(variable: ContextVar[Any]) -> Reduced:
    default, values = {}, []
    with suppress(LookupError):
        values = [variable.get()]
        default = {"default": Context().run(variable.get)}
    return _make_context_variable, (variable.name, default, values)


def _make_context_variable(name: str, default: dict[str, Any], values: list[Any]) -> Any:
    variable: ContextVar[Any] = ContextVar(name, **default)
    for value in values:
        variable.set(value)
    return variable


def delegating_object(value: Any) -> Any:
    """Pickle asks an empty object for `__setstate__`, which a `__getattr__` seldom survives."""
    reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    is_plain = isinstance(reduced, tuple) and len(reduced) == 5 and isinstance(reduced[2], dict)
    return (*reduced, _fill) if is_plain and not hasattr(type(value), "__setstate__") else reduced


def _fill(instance: object, attributes: dict[str, Any]) -> None:
    vars(instance).update(attributes)


REDUCERS: dict[type, Callable[[Any], Reduced]] = {
    CellType: _cell,
    ContextVar: _context_variable,
    struct.Struct: lambda layout: (struct.Struct, (layout.format,)),
    threading.local: lambda local: (threading.local, (), vars(local), None, None, _fill),
    type(threading.Lock()): lambda _: (threading.Lock, ()),
    type(threading.RLock()): lambda _: (threading.RLock, ()),
    weakref.WeakKeyDictionary: lambda table: (weakref.WeakKeyDictionary, (dict(table),)),
    weakref.WeakValueDictionary: lambda table: (weakref.WeakValueDictionary, (dict(table),)),
}
