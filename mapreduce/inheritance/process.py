"""The state that Python keeps for a whole process, and that can change a task's results."""

import csv
import decimal
import locale
import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

_LOCALE_PARTS = (locale.LC_COLLATE, locale.LC_MONETARY, locale.LC_NUMERIC, locale.LC_TIME)
# How to read each setting, and how to make it.
_SETTINGS: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
    (lambda: decimal.getcontext().copy(), lambda context: decimal.setcontext(context.copy())),
    (sys.getrecursionlimit, sys.setrecursionlimit),
    (sys.get_int_max_str_digits, sys.set_int_max_str_digits),
    (csv.field_size_limit, csv.field_size_limit),
    (np.geterr, lambda handling: np.seterr(**handling)),
    (np.get_printoptions, lambda options: np.set_printoptions(**options)),
    *((partial(locale.setlocale, part),) * 2 for part in _LOCALE_PARTS),
]


def _read_settings() -> list[Any]:
    return [read() for read, _ in _SETTINGS]


def _make_settings(values: list[Any]) -> None:
    for (_, make), value in zip(_SETTINGS, values, strict=True):
        make(value)


class ProcessState(NamedTuple):
    """The driver's, as it was when the job began."""

    settings: list[Any]
    python_seed: int
    numpy_seed: int

    @classmethod
    def capture(cls) -> Self:
        # Drawing the seeds makes a seeded script repeat itself, and its jobs differ.
        seed = random.getrandbits(128)
        numpy_seed = int.from_bytes(np.random.bytes(16)) if "numpy.random" in sys.modules else seed
        return cls(_read_settings(), seed, numpy_seed)

    def make_settings(self) -> None:
        _make_settings(self.settings)

    def seed(self, kind: str, task: int) -> None:
        random.seed(f"{self.python_seed} {kind} {task}")
        np.random.seed(list(f"{self.numpy_seed} {kind} {task}".encode()))


def set_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())
    time.tzset()


@contextmanager
def restoring_process() -> Iterator[None]:
    """Undo what a task does to the current directory, the environment and the settings."""
    settings, directory = _read_settings(), os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        with restoring_environment():
            yield
    finally:
        os.fchdir(directory)
        os.close(directory)
        _make_settings(settings)


@contextmanager
def restoring_environment() -> Iterator[None]:
    before = os.environ.copy()
    try:
        yield
    finally:
        set_environment(before)


@contextmanager
def restoring_generators() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
