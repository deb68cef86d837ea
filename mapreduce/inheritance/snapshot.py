"""Copying a job for its tasks, with its script and its modules as they are in memory.

A task imports each of the job's own modules, for what that does to libraries, and then gives its
variables and its classes' attributes the driver's values. The script, and a module that has changed
on disk, are not imported: their functions and classes are copied, with the globals that they name.
"""

import functools
import io
import struct
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from importlib import import_module
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from cloudpickle import cloudpickle

from mapreduce import pickling
from mapreduce.inheritance import rebuilding
from mapreduce.inheritance.bytecode import references
from mapreduce.inheritance.modules import OUR_PACKAGES, Importability, own_modules, package_of
from mapreduce.inheritance.rebuilding import Owner, parts_of, variables_of

_MODULE_ATTRIBUTES = ("__name__", "__file__", "__package__", "__path__")
_FUNCTION_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__", "__annotations__"),
    *("__defaults__", "__kwdefaults__", "__dict__"),
)
# A function that uses one of these can read any global, or import any module.
_IMPORTERS = frozenset({"__import__", "import_module"})
_READERS_OF_GLOBALS = frozenset({"eval", "exec", "globals"})
# Pickle refuses these, though scripts and the decorators that they use often hold one.
_REDUCERS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    type(threading.Lock()): lambda _: (threading.Lock, ()),
    type(threading.RLock()): lambda _: (threading.RLock, ()),
    struct.Struct: lambda layout: (struct.Struct, (layout.format,)),
    weakref.WeakKeyDictionary: lambda table: (weakref.WeakKeyDictionary, (dict(table),)),
    weakref.WeakValueDictionary: lambda table: (weakref.WeakValueDictionary, (dict(table),)),
}
_NEUTRAL_PACKAGES = {*OUR_PACKAGES, *sys.stdlib_module_names, "cloudpickle", "numpy", "pyarrow"}


def take(job: object, packages: Collection[str] = ()) -> bytes:
    """Return what `rebuilding.load` reads. `packages` count as the job's own even if installed."""
    program = _Program(packages)
    while True:
        try:
            return _Pickler(program).snapshot(job)
        except Exception:
            if not program.find_uncopyable():
                raise


def has_user_code(job: object) -> bool:
    """Whether running `job` may call anything but our own code and the libraries under it."""
    try:
        _UserCodeDetector(io.BytesIO()).dump(job)
    except Exception:
        return True
    return False


class _UserCodeDetector(pickling.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = value if isinstance(value, type | FunctionType) else type(value)
        if package_of(kind.__module__) not in _NEUTRAL_PACKAGES:
            raise LookupError(kind)
        return super().reducer_override(value)


class _Call:
    """Is pickled as a call, which is made once however often this is referred to."""

    def __init__(self, function: Callable[..., Any], *arguments: object) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class _Program:
    """What is known of the driver's own modules. It outlasts a failed try at pickling them."""

    def __init__(self, packages: Collection[str]) -> None:
        self.modules = own_modules(list(sys.modules), packages)
        self.can_import = functools.cache(Importability(self.modules).can_import)
        self.owners: dict[int, Owner] = {}
        """The modules and classes whose variables go with the job."""
        self.uncopyable: dict[int, tuple[Owner, tuple[Any, ...], str]] = {}
        """The owner of each such object, the keys that lead to it, and its type's name."""
        self._examined: set[int] = set()

    def add_owner(self, owner: Any) -> None:
        self.owners[id(owner)] = owner

    def find_uncopyable(self) -> bool:
        """Look through the owners that are new, and return whether there were any."""
        new = [owner for key, owner in self.owners.items() if key not in self._examined]
        for owner in new:
            self._examined.add(id(owner))
            # Data comes first, since a function can be copied once what it holds is dealt with.
            for name, value in sorted(variables_of(owner).items(), key=lambda v: callable(v[1])):
                self._examine(value, owner, (name,))
        return bool(new)

    def _examine(self, value: Any, owner: Owner, keys: tuple[Any, ...]) -> None:
        if id(value) in self._examined or self._can_copy(value):
            return
        self._examined.add(id(value))
        # As little as possible is left to the import, which knows nothing of later changes.
        is_plain = isinstance(value, dict | list | tuple | SimpleNamespace)
        if is_plain or type(value).__module__ in self.modules:
            for key, part in parts_of(value).items():
                self._examine(part, owner, (*keys, key))
        if not self._can_copy(value):
            self.uncopyable[id(value)] = owner, keys, type(value).__name__

    def _can_copy(self, value: Any) -> bool:
        try:
            _Pickler(self).dump(value)
        except Exception:
            return False
        return True


class _Pickler(pickling.Pickler):
    def __init__(self, program: _Program) -> None:
        self._sink = io.BytesIO()
        super().__init__(self._sink)
        self._program = program
        self._homes: dict[int, Any] = {}  # what stands for each function's globals, by their id
        self._singletons: dict[type, dict[int, str]] = {}
        self._copied_classes: list[type] = []

    def snapshot(self, job: object) -> bytes:
        self.dump(job)
        done = 0
        while owners := list(self._program.owners.values())[done:]:  # each may bring in more
            for owner in owners:
                self.dump((owner, variables_of(owner)))
            done += len(owners)
        self.dump(self._copied_classes)
        self.dump(None)
        return self._sink.getvalue()

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if place := self._program.uncopyable.get(id(value)):
            return rebuilding.remade, place
        if kind is FunctionType:
            return self._function(value)
        if kind is CellType:
            return _cell(value)
        if issubclass(kind, type):
            return self._class(value)
        if issubclass(kind, ModuleType) and self._program.modules.get(value.__name__) is value:
            self._program.add_owner(value)
            return rebuilding.same, (self._home(vars(value)),)
        if kind is functools._lru_cache_wrapper and not self._is_in_library(value):
            return rebuilding.cached, (value.__wrapped__, value.cache_parameters())
        if name := self._singletons_of(kind).get(id(value)):
            return getattr, (sys.modules[kind.__module__], name)
        if reducer := _REDUCERS.get(kind):
            return reducer(value)
        if hasattr(kind, "__getattr__") and kind.__module__ in self._program.modules:
            return _delegating_object(value)
        return super().reducer_override(value)

    def _function(self, function: FunctionType) -> Any:
        if self._is_in_library(function):
            return NotImplemented
        namespace, modules = function.__globals__, self._program.modules
        used = references(function.__code__, namespace.get("__package__"))
        home, module = self._home(namespace), _module_of(namespace)
        variables = {}
        if not module or self._is_copied(module.__name__):
            variables = {name: namespace[name] for name in used.globals if name in namespace}
        needed = set(_submodules([*variables.values(), *_contents(function)], used.names))
        if not module or module.__name__ in modules:
            needed.update(modules[name] for name in used.modules if name in modules)
            if module and used.globals & _READERS_OF_GLOBALS:
                needed.add(module)
            if used.names & _IMPORTERS:
                needed.update(modules[name] for name in modules if not self._is_copied(name))
        attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
        arguments = function.__code__, home, function.__closure__
        state = attributes, variables, list(needed)
        return rebuilding.blank_function, arguments, state, None, None, rebuilding.fill_function

    def _class(self, kind: type) -> Any:
        module = kind.__module__
        if module in self._program.modules:
            if self._is_copied(module) or not pickling.has_own_name(kind):
                reduced = cloudpickle._dynamic_class_reduce(kind)
            else:
                self._program.add_owner(kind)
                self._home(vars(sys.modules[module]))
                return NotImplemented
        else:
            reduced = super().reducer_override(kind)
        if reduced is not NotImplemented and reduced[-1] is cloudpickle._class_setstate:
            self._copied_classes.append(kind)
        return reduced

    def _home(self, namespace: dict[str, Any]) -> Any:
        """Return what becomes, in the task, the module or the dict that has these globals."""
        if id(namespace) not in self._homes:
            home: Any = {name: namespace[name] for name in _MODULE_ATTRIBUTES if name in namespace}
            if "__path__" in home:
                home["__path__"] = list(home["__path__"])
            if module := _module_of(namespace):
                if self._is_copied(module.__name__):
                    home = _Call(rebuilding.blank_module, home)
                else:
                    home = _Call(import_module, module.__name__)
                    if module.__name__ in self._program.modules:
                        self._program.add_owner(module)
            self._homes[id(namespace)] = home
        return self._homes[id(namespace)]

    def _is_copied(self, module: str) -> bool:
        return module in self._program.modules and not self._program.can_import(module)

    def _is_in_library(self, function: Any) -> bool:
        return function.__module__ not in self._program.modules and pickling.has_own_name(function)

    def _singletons_of(self, kind: type) -> dict[int, str]:
        """Find a library's own instances, such as the generator behind `from random import ...`."""
        if kind not in self._singletons:
            module = sys.modules.get(kind.__module__)
            is_library = module and kind.__module__ not in {*self._program.modules, "builtins"}
            variables = vars(module).copy() if is_library else {}
            found = {id(value): name for name, value in variables.items() if type(value) is kind}
            self._singletons[kind] = found
        return self._singletons[kind]


def _module_of(namespace: dict[str, Any]) -> ModuleType | None:
    module = sys.modules.get(namespace.get("__name__", ""))
    return module if getattr(module, "__dict__", None) is namespace else None


def _cell(cell: CellType) -> tuple[Any, ...]:
    """Functions that share a variable go on sharing it, which they do not under cloudpickle."""
    try:
        return rebuilding.blank_cell, (), (cell.cell_contents,), None, None, rebuilding.fill_cell
    except ValueError:
        return rebuilding.blank_cell, ()


def _contents(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        if cell != CellType():
            yield cell.cell_contents


def _submodules(values: Iterable[Any], names: frozenset[str]) -> Iterator[ModuleType]:
    """Yield what `package.module.name` needs besides `package`."""
    for value in values:
        if isinstance(value, ModuleType):
            found = [sys.modules.get(f"{value.__name__}.{name}") for name in names]
            yield from filter(None, found)
            yield from _submodules(found, names)


def _delegating_object(value: Any) -> Any:
    """Pickle asks an empty object for `__setstate__`, which a `__getattr__` seldom survives."""
    reduced = value.__reduce_ex__(pickling.PROTOCOL)
    if (
        len(reduced) == 5
        and isinstance(reduced[2], dict)
        and not hasattr(type(value), "__setstate__")
    ):
        return *reduced, rebuilding.fill_object
    return reduced
