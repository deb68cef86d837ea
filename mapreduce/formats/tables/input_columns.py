"""The columns of Parquet or Avro output that has no declared schema.

A column has the type of the input's column of that name, if all its values fit that, and otherwise
the usual type of its values. Neither depends on how the rows are divided among batches and tasks.
"""

import base64
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from mapreduce.formats.tables.casting import NO_FIELDS, cast
from mapreduce.formats.tables.column_types import (
    FieldError,
    common_type,
    in_order,
    is_alike,
    rebuilt,
)
from mapreduce.records.arrow_types import NO_KEYS, is_rebuildable
from minidoop.config import Configuration

_INPUT_COLUMNS = "minidoop.parquet.input.columns"
InputColumns = dict[str, pa.Field]


def _encoded(schema: pa.Schema) -> str:
    return base64.b64encode(zlib.compress(schema.serialize())).decode()


def _decoded(text: str | bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(zlib.decompress(base64.b64decode(text))))


def input_columns(conf: Configuration) -> InputColumns:
    text = conf.get(_INPUT_COLUMNS)
    return {field.name: field for field in _decoded(text)} if text else {}


def remember_input_columns(row_types: Iterable[pa.DataType], conf: Configuration) -> None:
    """Put the input's columns in the settings, except those whose type differs between files."""
    known, disputed = input_columns(conf), set()
    for field in chain.from_iterable(dict.fromkeys(row_types)):
        other = known.get(field.name)
        if other is None or pa.types.is_null(other.type):
            known[field.name] = field.remove_metadata()
        elif field.type == other.type or pa.types.is_null(field.type):
            known[field.name] = other.with_nullable(other.nullable or field.nullable)
        else:
            disputed.add(field.name)
    conf[_INPUT_COLUMNS] = _encoded(pa.schema([known[n] for n in known if n not in disputed]))


def _fits(column: pa.Array, field: pa.Field) -> bool:
    if column.null_count and not field.nullable:
        return False
    if column.type == field.type:
        return True
    if not is_rebuildable(field.type):
        return False
    with suppress(FieldError):
        cast(column, field.type)
        return True
    return False


def _storable(arrow_type: pa.DataType) -> pa.DataType:
    if arrow_type == pa.struct([]):
        return pa.struct([NO_FIELDS])
    return pa.string() if arrow_type == NO_KEYS else arrow_type


class Seen(NamedTuple):
    """The type that holds all the rows seen so far."""

    type: pa.DataType = pa.struct([])
    misfits: frozenset[str] = frozenset()
    """The input's columns whose types do not hold these rows."""

    @staticmethod
    def of(rows: pa.Array, given: InputColumns) -> "Seen":
        columns = dict(zip(rows.type.names, rows.flatten(), strict=True))
        absent = pa.nulls(len(rows))
        misfits = (
            name for name, field in given.items() if not _fits(columns.get(name, absent), field)
        )
        return Seen(rows.type, frozenset(misfits))

    def merged(self, other: "Seen") -> "Seen":
        return Seen(common_type(self.type, other.type), self.misfits | other.misfits)

    def row_type(self, given: InputColumns) -> pa.DataType:
        def chosen(field: pa.Field) -> pa.Field:
            original = None if field.name in self.misfits else given.get(field.name)
            if original is not None and is_alike(field.type, original.type):
                return original
            return field.with_type(rebuilt(field.type, _storable))

        return pa.struct(list(map(chosen, in_order(self.type))) or [NO_FIELDS])

    def encoded(self) -> str:
        return _encoded(pa.schema(list(self.type), dict.fromkeys(sorted(self.misfits), "")))

    @staticmethod
    def decoded(text: bytes) -> "Seen":
        schema = _decoded(text)
        return Seen(pa.struct(schema), frozenset(map(bytes.decode, schema.metadata or ())))
