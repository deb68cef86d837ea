"""Letting the warm process load those of our modules that its workers turn out to need."""

import gc
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module

from mapreduce.inheritance.modules import package_of

_OUR_PACKAGES = {"mapreduce", "minidoop"}
_PIPE_BYTES = 1 << 16


class _NoNewLibraries:
    """A library may start threads, or read variables, so each job must load it for itself."""

    def find_spec(self, name: str, *_: object) -> None:
        if package_of(name) not in _OUR_PACKAGES | sys.stdlib_module_names:
            raise ModuleNotFoundError(name)


class Preloader:
    """Workers call `ask`, and the warm process calls `load` when `outlet` can be read."""

    def __init__(self) -> None:
        self.outlet, self._inlet = os.pipe()
        os.set_blocking(self._inlet, False)
        self._tried: set[str] = set()

    def ask(self, modules: Iterable[str]) -> None:
        for name in modules:
            if package_of(name) in _OUR_PACKAGES and name not in self._tried:
                with suppress(OSError):  # a later worker will ask again
                    os.write(self._inlet, f"{name}\n".encode())

    def load(self) -> None:
        names = os.read(self.outlet, _PIPE_BYTES).decode().split()
        self._tried.update(names)
        sys.meta_path.insert(0, guard := _NoNewLibraries())
        for name in names:
            with suppress(Exception):  # workers will import it themselves
                import_module(name)
        sys.meta_path.remove(guard)
        gc.freeze()
