"""Columns of rows that are pickled only if they have to be, as for the shuffle."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import pyarrow as pa

from mapreduce.records import arrays, exact, writables
from mapreduce.records.arrow_types import is_rebuildable
from mapreduce.records.column import Column
from mapreduce.records.objects import all_pickled
from mapreduce.records.to_python import as_dicts

_SCALAR_TYPES = (
    *(pa.bool_(), pa.float32(), pa.float64(), pa.uint8(), pa.uint16(), pa.uint32()),
    *(pa.int8(), pa.int16(), pa.int32(), pa.int64()),
    *(pa.string(), pa.large_string(), pa.binary(), pa.large_binary()),
)


class RowColumn(Column):
    """Makes Python objects or a struct array, whichever is asked for."""

    type = writables.Objects
    __setattr__ = object.__setattr__  # Column is frozen

    def __init__(self, length: int) -> None:
        self._length = length

    def __len__(self) -> int:
        return self._length

    @cached_property
    def array(self) -> pa.Array:
        return arrays.from_bytes(all_pickled(self.to_list()))

    @abstractmethod
    def to_list(self) -> list[Any]: ...

    @abstractmethod
    def to_arrow(self) -> pa.Array: ...


class ArrowRows(RowColumn):
    """A struct array with no nulls, whose rows are dicts in Python."""

    def __init__(self, rows: pa.Array) -> None:
        super().__init__(len(rows))
        self.rows = rows

    def to_list(self) -> list[Any]:
        return as_dicts(self.rows)

    def to_arrow(self) -> pa.Array:
        return self.rows


class ArrowTuples(ArrowRows):
    """A struct array with no nulls, whose rows are tuples in Python."""

    def to_list(self) -> list[Any]:
        return exact.python_values(self.rows)


def _has_writable(field: pa.Array) -> bool:
    kind = field.type
    if pa.types.is_dictionary(kind) and is_rebuildable(kind):
        kind = kind.value_type
    return kind in _SCALAR_TYPES and not field.null_count


def struct_column(rows: pa.Array) -> Column:
    """As `Column.from_arrow`, but rows that would be pickled stay in Arrow as long as they can."""
    return Column.from_arrow(rows) if all(map(_has_writable, rows.flatten())) else ArrowTuples(rows)
