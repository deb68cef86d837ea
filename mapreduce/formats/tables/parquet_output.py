"""Parquet files as a job's output."""

import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import count
from types import NoneType
from typing import Self

import pyarrow as pa

from mapreduce.context import Context
from mapreduce.errors import RecordError
from mapreduce.formats.base import BatchWriter, RecordWriter
from mapreduce.formats.files import FileOutputFormat
from mapreduce.formats.lazy import LazyWriter
from mapreduce.formats.multiple.small_files import HeldFile
from mapreduce.formats.tables.casting import cast
from mapreduce.formats.tables.column_types import FieldError, field_error
from mapreduce.formats.tables.from_python import from_python
from mapreduce.formats.tables.parquet_columns import Seen, input_columns
from mapreduce.formats.tables.parquet_parts import (
    Part,
    compression,
    group_bytes,
    rewrite,
    share_schema,
)
from mapreduce.formats.tables.rows import as_rows, numbered
from mapreduce.records import Batch, Column, nested, writables
from mapreduce.records.named_rows import chosen_names
from mapreduce.records.row_columns import ArrowRows, ArrowTuples
from minidoop.config import Configuration
from minidoop.fs import FileSystem, FileWriter, resolve

_UNNAMED = re.compile(r"(key|value)(_\d+)?")
_scratch_numbers = count()


def _named_arrays(side: str, column: Column) -> list[tuple[str, pa.Array]] | None:
    """Return the fields that `as_rows` would make of a column, if Arrow already holds them."""
    if isinstance(column, ArrowRows):
        rows = column.rows
        names = (
            chosen_names(rows.type.names) if isinstance(column, ArrowTuples) else rows.type.names
        )
    elif column.type == writables.Objects:
        return None
    elif column.type.python_type is NoneType:
        return []
    elif not column.type.fields:
        return [(side, column.to_arrow())]
    else:
        rows, names = column.to_arrow(), column.type.names
    return list(zip(names or numbered(side, rows.type.num_fields), rows.flatten(), strict=True))


def _declared_names(names: tuple[str, ...], declared: list[str]) -> tuple[str, ...]:
    """Give fields that have no names of their own those of the schema, if they are as many."""
    sides = {match and match[1] for match in map(_UNNAMED.fullmatch, map(str, names))}
    if set(names) <= set(declared) or len(names) > len(declared):
        return names
    if None in sides:  # the others take the names that are left
        unnamed = [name for name in names if name not in declared]
        left = [name for name in declared if name not in names]
        if len(unnamed) != len(left) or not all(_UNNAMED.fullmatch(str(n)) for n in unnamed):
            return names
        renamed = dict(zip(unnamed, left, strict=True))
        return tuple(renamed.get(name, name) for name in names)
    if sides == {"value"}:  # the key was None
        return tuple(declared[-len(names) :])
    fits = sides == {"key"} or len(names) == len(declared)
    return tuple(declared[: len(names)]) if fits else names


def _as_structs(batch: Batch, declared: pa.DataType | None) -> pa.Array:
    keys, values = _named_arrays("key", batch.keys), _named_arrays("value", batch.values)
    if keys is not None and values is not None and len(dict(keys + values)) == len(keys + values):
        names, columns = tuple(dict(keys + values)), [column for _, column in keys + values]
        names = names if declared is None else _declared_names(names, declared.names)
        for name, column in zip(names, columns, strict=True):
            _check_text(column, name)
        fields = list(map(pa.field, names, (column.type for column in columns)))
        return nested.struct_array(fields, columns, len(batch))
    rows = list(as_rows(batch))
    if declared is None:
        return from_python(rows)
    renamed = {names: _declared_names(names, declared.names) for names in set(map(tuple, rows))}
    if any(old != new for old, new in renamed.items()):
        rows = [dict(zip(renamed[tuple(row)], row.values(), strict=True)) for row in rows]
    return from_python(rows, declared)


def _check_text(column: pa.Array, name: str) -> None:
    try:
        nested.check_text(column)
    except pa.ArrowInvalid as error:
        raise field_error(name, f"has a value that cannot be stored: {error}") from None


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, FieldError) as error:
        raise RecordError(f"A record does not fit the Parquet file: {error}") from None


class _Writer(BatchWriter):
    """Writes rows of a declared type."""

    def __init__(self, file: FileWriter, declared: pa.DataType | None, context: Context) -> None:
        self._file, self._declared, self._context = file, declared, context
        self._resources: ExitStack = context.resources
        self._group_bytes = group_bytes(context.conf)
        self._held: list[pa.Array] = []
        self._size = 0
        self._parts: list[Part] = []

    def write_batch(self, batch: Batch) -> None:
        with _writing():
            self._held.append(rows := self._admitted(_as_structs(batch, self._declared)))
            self._size += rows.nbytes
            if self._size >= self._group_bytes:
                self._write_group()

    def close(self) -> None:
        with _writing():
            if self._held or not self._parts:
                self._write_group()
            self._finish()

    def _write_group(self) -> None:
        self._part().write_group(self._held)
        self._held, self._size = [], 0

    def _begin(self, file: FileWriter, row_type: pa.DataType) -> None:
        part = Part(file, row_type, self._context.conf)
        self._parts.append(self._resources.enter_context(closing(part)))

    def _admitted(self, rows: pa.Array) -> pa.Array:
        return cast(rows, self._declared)

    def _part(self) -> Part:
        if not self._parts:
            self._begin(self._file, self._declared)
        return self._parts[0]

    def _finish(self) -> None:
        self._parts[0].finish()


class _WideningWriter(_Writer):
    """Takes its columns from the rows. If later rows need more, the file is written again."""

    def __init__(self, file: FileWriter, output: str, context: Context) -> None:
        super().__init__(file, None, context)
        self._output, self._given = output, input_columns(context.conf)
        self._seen = Seen()
        self._uris: list[str] = []

    def _admitted(self, rows: pa.Array) -> pa.Array:
        self._seen = self._seen.merged(Seen.of(rows, self._given))
        return rows

    def _part(self) -> Part:
        row_type = self._seen.row_type(self._given)
        if not self._parts:
            self._begin(self._file, row_type)
        elif row_type != self._parts[-1].row_type:
            self._uris = self._uris or [self._own_uri()]
            self._parts[-1].finish()
            uri, file = self._context.create_scratch(f"parquet-{next(_scratch_numbers)}")
            self._uris.append(uri)
            self._begin(file, row_type)
        return self._parts[-1]

    def _own_uri(self) -> str:
        file = self._file.stored() if isinstance(self._file, HeldFile) else self._file
        conf = self._context.conf
        return resolve(conf["mapreduce.task.output.dir"], conf)[0].qualify(file.name)

    def _finish(self) -> None:
        self._parts[-1].note(self._output, self._seen)
        self._parts[-1].finish()
        if self._uris:
            context = self._context
            rewrite(self._uris, self._output, self._seen, context.conf, context.progress)


class ParquetOutputFormat(FileOutputFormat):
    """Writes a row for each record. `schema` fixes the columns, and names those that have none."""

    _output = ""

    def __init__(self, schema: pa.Schema | None = None) -> None:
        self._schema = schema

    def check(self, conf: Configuration) -> None:
        compression(conf)
        group_bytes(conf)

    def extension(self, conf: Configuration) -> str:
        return ".parquet"

    def for_output(self, name: str) -> Self:
        named = copy.copy(self)
        named._output = name
        return named

    def file_writer(self, file: FileWriter, context: Context) -> RecordWriter:
        if self._schema is None:
            return _WideningWriter(file, self._output, context)
        return _Writer(file, pa.struct(self._schema), context)

    def record_writer(self, context: Context) -> RecordWriter:
        # Readers take a directory's columns from its first file, so none may be without any.
        create = partial(super().record_writer, context)
        return LazyWriter(create) if self._schema is None else create()

    def before_commit(self, fs: FileSystem, paths: Mapping[str, str], conf: Configuration) -> None:
        if self._schema is None:
            own = {
                name: path for name, path in paths.items() if name.endswith(self.extension(conf))
            }
            share_schema(fs, own, self._output, conf)
