"""Copying a job for its tasks, with its script and its modules as they are in memory.

A worker imports each of the job's own modules, for what that does to libraries, and then gives its
variables and its classes' attributes the driver's values. The script, and a module that has changed
on disk, are not imported: their functions and classes are copied, with the globals that they name.
"""

import io
import sys
from collections.abc import Collection
from types import FunctionType, SimpleNamespace
from typing import Any

from mapreduce import pickling
from mapreduce.errors import JobError
from mapreduce.inheritance.modules import own_modules, package_of
from mapreduce.inheritance.pickler import Program, ProgramPickler
from mapreduce.inheritance.rebuilding import Owner, fingerprint, parts_of, variables_of

_NEUTRAL_PACKAGES = {
    *sys.stdlib_module_names,
    "mapreduce",
    "minidoop",
    "cloudpickle",
    "numpy",
    "pyarrow",
}


def take(job: object, packages: Collection[str] = ()) -> bytes:
    """Return what `rebuilding.load` reads. `packages` count as the job's own even if installed."""
    program = Program(packages)
    examined: set[int] = set()
    while True:
        try:
            return ProgramPickler(program).snapshot(job)
        except Exception as error:
            owners = [each for key, each in program.owners.items() if key not in examined]
            if not owners:
                raise _refusal(program, error) from None
        for owner in owners:
            examined.add(id(owner))
            # Data comes first, since a function can be copied once what it holds is dealt with.
            for name, value in sorted(variables_of(owner).items(), key=lambda v: callable(v[1])):
                _find_uncopyable(program, value, owner, (name,), set())


def _find_uncopyable(
    program: Program, value: Any, owner: Owner, keys: tuple[Any, ...], seen: set[int]
) -> None:
    if id(value) in seen or _can_copy(program, value):
        return
    seen.add(id(value))
    # As little as possible is left to the import, which knows nothing of later changes.
    is_plain = isinstance(value, dict | list | tuple | SimpleNamespace)
    if is_plain or type(value).__module__ in program.modules:
        for key, part in parts_of(value).items():
            _find_uncopyable(program, part, owner, (*keys, key), seen)
    if not _can_copy(program, value):
        program.uncopyable[id(value)] = owner, keys, type(value).__name__, fingerprint(value)


def _can_copy(program: Program, value: Any) -> bool:
    try:
        ProgramPickler(program).dump(value)
    except Exception:
        return False
    return True


def _refusal(program: Program, error: Exception) -> JobError:
    innermost_first = [*reversed(program.named.items())]
    names = (name for name, value in innermost_first if not _can_copy(program, value))
    culprit = f"its variable {name} cannot be copied: " if (name := next(names, "")) else ""
    return JobError(
        f"The job cannot be sent to its workers: {culprit}{error}. Make such a thing in a "
        "mapper's or reducer's setup method, or in a module that the script imports"
    )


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
        module = kind.__module__
        # A script may have a module named like one of the standard library's.
        is_users = package_of(module) not in _NEUTRAL_PACKAGES or module in own_modules([module])
        if is_users or getattr(kind, "may_hold_user_code", False):
            raise LookupError(kind)
        return super().reducer_override(value)
