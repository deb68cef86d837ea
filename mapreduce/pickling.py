"""Pickling that can also carry functions and classes."""

import io
import marshal
import sys
from types import CodeType
from typing import Any

import cloudpickle


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle drops a function's file name, which its traceback needs.
        if type(value) is CodeType:
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def dumps(value: object) -> bytes:
    Pickler(sink := io.BytesIO()).dump(value)
    return sink.getvalue()


def has_own_name(definition: Any) -> bool:
    """Whether a function or a class is found under its own name in its module."""
    found: Any = sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is definition
