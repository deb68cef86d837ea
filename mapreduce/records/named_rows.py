"""Tuples that keep the names of a struct's fields, so that an output can place them by name."""

from collections.abc import Sequence
from functools import cache
from typing import Any

Names = tuple[str, ...]


class NamedRow(tuple[Any, ...]):
    """Unlike a named tuple, it takes any text as a name, and pickles without its class."""

    __slots__ = ()
    _fields: Names

    def __reduce__(self) -> tuple[Any, ...]:
        return _named_row, (self._fields, tuple(self))


@cache
def _row_class(names: Names) -> type[NamedRow]:
    return type(NamedRow.__name__, (NamedRow,), {"__slots__": (), "_fields": names})


def _named_row(names: Names, values: tuple[Any, ...]) -> NamedRow:
    return _row_class(names)(values)


EMPTY_ROW = _named_row((), ())


def zipped(fields: Sequence[list[Any]], names: Names) -> list[Any]:
    """Return a tuple for each row, given the values of each field. Without names they are plain."""
    if len(set(names)) < len(names):
        raise ValueError(f"two fields are called {max(names, key=names.count)}")
    rows = zip(*fields, strict=True)
    return list(map(_row_class(names), rows) if names else rows)


def chosen_names(names: Sequence[str]) -> Names:
    """Return none if they repeat, or are only the numbering 0, 1, ... of a tuple's fields."""
    is_numbered = all(name == str(index) for index, name in enumerate(names))
    return () if is_numbered or len(set(names)) < len(names) else tuple(names)
