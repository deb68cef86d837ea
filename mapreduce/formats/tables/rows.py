"""Rows with named fields, as keys and values."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import pyarrow as pa

from mapreduce.errors import RecordError
from mapreduce.formats.tables.column_types import is_rebuildable
from mapreduce.formats.tables.from_python import fields_of
from mapreduce.formats.tables.nested import cut_into_batches
from mapreduce.formats.tables.to_python import as_dicts, as_tuples
from mapreduce.records import Batch, Column, arrays, writables
from mapreduce.records.objects import freeze

_SCALAR_TYPES = (
    *(pa.bool_(), pa.float32(), pa.float64(), pa.uint8(), pa.uint16(), pa.uint32()),
    *(pa.int8(), pa.int16(), pa.int32(), pa.int64()),
    *(pa.string(), pa.large_string(), pa.binary(), pa.large_binary()),
)


class RowColumn(Column):
    """Dicts for a mapper, or a struct array for a batch mapper. Only what is asked for is made."""

    type = writables.Objects
    __setattr__ = object.__setattr__  # Column is frozen

    def __init__(self, length: int) -> None:
        self._length = length

    def __len__(self) -> int:
        return self._length

    @cached_property
    def array(self) -> pa.Array:
        return arrays.from_bytes(list(map(freeze, self.to_list())))

    @abstractmethod
    def to_list(self) -> list[Any]: ...

    @abstractmethod
    def to_arrow(self) -> pa.Array: ...

    @abstractmethod
    def field_names(self) -> list[str]:
        """Return those that a batch mapper gets."""

    def passed_on(self, result: Any) -> list[Column] | None:
        """A struct that has all the fields of these rows is taken for rows, not for bare tuples."""
        if not isinstance(result, pa.Array | pa.ChunkedArray) or result.null_count:
            return None
        if not pa.types.is_struct(result.type) or set(self.field_names()) - set(result.type.names):
            return None
        chunks = result.chunks if isinstance(result, pa.ChunkedArray) else [result]
        pieces = (rows for each in chunks for rows in cut_into_batches(arrays.copied(each))[0])
        return list(map(_passed_on, pieces))


class NamedRow(tuple[Any, ...]):
    """A row that a batch mapper has passed on: a tuple, as any struct is, that keeps its names."""

    __slots__ = ()
    _fields: tuple[str, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _named_row, (self._fields, tuple(self))


@cache
def _row_class(names: tuple[str, ...]) -> type[NamedRow]:
    return type(NamedRow.__name__, (NamedRow,), {"__slots__": (), "_fields": names})


def _named_row(names: tuple[str, ...], values: tuple[Any, ...]) -> NamedRow:
    return _row_class(names)(values)


class ArrowRows(RowColumn):
    """Rows that Arrow already holds, as a struct array with no nulls."""

    def __init__(self, rows: pa.Array) -> None:
        super().__init__(len(rows))
        self.rows = rows

    def to_list(self) -> list[Any]:
        return as_dicts(self.rows)

    def to_arrow(self) -> pa.Array:
        return self.rows

    def field_names(self) -> list[str]:
        return list(self.rows.type.names)


class _PassedOn(ArrowRows):
    def to_list(self) -> list[Any]:
        return list(map(_row_class(tuple(self.rows.type.names)), as_tuples(self.rows)))


@dataclass(frozen=True, repr=False)
class RowType(writables.Writable):
    """The type of NamedRows whose fields are all scalars, which need no pickling."""

    names: tuple[str, ...] = ()

    def tuples(self, fields: list[list[Any]]) -> list[Any]:
        return list(map(_row_class(self.names), zip(*fields, strict=True)))


def _is_scalar(column: pa.Array) -> bool:
    kind = column.type
    if pa.types.is_dictionary(kind) and is_rebuildable(kind):
        kind = kind.value_type
    return kind in _SCALAR_TYPES and not column.null_count


def _passed_on(rows: pa.Array) -> Column:
    if not rows.type.num_fields or not all(map(_is_scalar, rows.flatten())):
        return _PassedOn(rows)
    column = Column.from_arrow(rows)
    return Column(RowType(**vars(column.type), names=tuple(rows.type.names)), column.array)


def _fields(side: str, item: Any) -> dict[str, Any]:
    if item is None:
        return {}
    if isinstance(item, dict):
        return item
    if hasattr(item, "__dataclass_fields__") or hasattr(item, "_fields"):
        return fields_of(item)
    if not isinstance(item, tuple):
        return {side: item}
    return dict(zip(numbered(side, len(item)), item, strict=True))


def numbered(side: str, count: int) -> list[str]:
    return [f"{side}_{index}" for index in range(count)]


def as_rows(batch: Batch) -> Iterator[dict[str, Any]]:
    """Make a row of each record.

    A dict, dataclass or named tuple gives its own fields, a tuple `key_0`, `key_1` and so on, None
    gives none, and anything else gives `key` or `value`.
    """
    for key, value in batch.pairs():
        if key is None and type(value) is dict:
            yield value
            continue
        first, second = _fields("key", key), _fields("value", value)
        if len(row := first | second) < len(first) + len(second):
            shared = ", ".join(map(str, first.keys() & second.keys()))
            raise RecordError(f"A record's key and value both have a field called {shared}")
        yield row
