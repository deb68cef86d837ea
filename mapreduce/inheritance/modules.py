"""Which of the loaded modules are a job's own code, and which of those a task can import."""

import io
import site
import sys
import sysconfig
from collections.abc import Collection, Iterable, Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mapreduce.inheritance.bytecode import references, with_inner_code, with_parents

_OUR_PACKAGES = ("datanode", "mapreduce", "minidoop", "namenode", "shell", "simulator", "webui")
_OUR_DIRECTORIES = tuple(f"{Path(__file__).parents[2]}/{package}/" for package in _OUR_PACKAGES)
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


def is_installed(path: str) -> bool:
    return path.startswith(_INSTALLED) or "/site-packages/" in path


def is_ours(path: str) -> bool:
    return path.startswith(_OUR_DIRECTORIES)


def package_of(module: str) -> str:
    return module.partition(".")[0]


def places(module: ModuleType) -> list[str]:
    """Return a module's file, or the directories of a package that has no `__init__.py`."""
    # Not `getattr`, which would wake a lazy module.
    attributes = getattr(module, "__dict__", {})
    file = attributes.get("__file__")
    return [file] if file else list(attributes.get("__path__") or ())


def own_modules(names: Iterable[str], packages: Collection[str] = ()) -> dict[str, ModuleType]:
    """Leave out whole each package that has compiled parts, or is installed and not in `packages`.

    The script is always in.
    """
    loaded = sys.modules.copy()
    found, libraries = {}, set()
    for name in names:
        if name not in loaded or (package := package_of(name)) in libraries:
            continue
        found[name] = places(loaded[name])
        for path in found[name]:
            is_library = is_ours(path) or (is_installed(path) and package not in packages)
            if is_library or path.endswith(tuple(EXTENSION_SUFFIXES)):
                libraries.add(package)
    return {
        name: loaded[name]
        for name, paths in found.items()
        if name == "__main__" or (paths and package_of(name) not in libraries)
    }


def packages_defining(*functions: object) -> frozenset[str]:
    """Return the packages that hold a job's mapper and reducer: its own, wherever they lie."""
    packages = {package_of(getattr(function, "__module__", None) or "") for function in functions}
    return frozenset(packages - sys.stdlib_module_names - {""})


class Importability:
    """Tells which of a job's own modules a task can import and get the code that the driver has."""

    def __init__(self, modules: Mapping[str, ModuleType]) -> None:
        self._modules = modules
        self._imports: dict[str, frozenset[str] | None] = {}

    def can_import(self, name: str) -> bool:
        """Importing a module also imports others, so the same must hold for those."""
        seen, waiting = set(), with_parents(name)
        while waiting:
            if (name := waiting.pop()) in self._modules and name not in seen:
                seen.add(name)
                if name not in self._imports:
                    self._imports[name] = _imports_if_unchanged(name, self._modules[name])
                if (imports := self._imports[name]) is None:
                    return False
                waiting += imports
        return True


def _imports_if_unchanged(name: str, module: ModuleType) -> frozenset[str] | None:
    variables = vars(module)
    # Importing the script, or a module that is still being imported, would run the job again.
    if name == "__main__" or getattr(variables.get("__spec__"), "_initializing", False):
        return None
    # Importing it would empty a file that the driver is writing.
    if any(isinstance(v, io.IOBase) and _is_rewritten(v) for v in variables.values()):
        return None
    try:
        code = _code_on_disk(name, variables.get("__file__"))
    except (ImportError, OSError, SyntaxError, ValueError):
        return None
    classes = {
        key: value
        for key, value in variables.items()
        if isinstance(value, type) and (value.__module__, value.__name__) == (name, key)
    }
    loaded = {
        value.__code__
        for namespace in (variables, *map(vars, classes.values()))
        for value in namespace.values()
        if type(value) is FunctionType and value.__code__.co_filename == variables["__file__"]
    }
    if loaded.difference(with_inner_code(code)) or classes.keys() - code.co_names:
        return None
    return references(code, variables.get("__package__")).modules


def _is_rewritten(file: Any) -> bool:
    return "w" in str(getattr(file, "mode", "")) and file not in (sys.stdout, sys.stderr)


def _code_on_disk(name: str, file: str | None) -> CodeType:
    parent = sys.modules.get(name.rpartition(".")[0])
    for finder in sys.meta_path:
        spec: Any = finder.find_spec(name, getattr(parent, "__path__", None))
        if spec and spec.origin != file:
            break
        if spec and file is None:  # a package that has no `__init__.py`
            return compile("", name, "exec")
        if spec and hasattr(spec.loader, "get_code"):
            code: CodeType = spec.loader.get_code(name)
            return code
    raise ModuleNotFoundError(name)
