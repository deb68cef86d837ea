"""Parquet files as a job's output."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Self

import pyarrow as pa

from mapreduce.context import Context
from mapreduce.errors import RecordError
from mapreduce.formats.base import BatchWriter, RecordWriter
from mapreduce.formats.files import FileOutputFormat
from mapreduce.formats.lazy import LazyWriter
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
from mapreduce.formats.tables.rewriting import Pieces
from mapreduce.formats.tables.rows import named_arrays, renamed_rows
from mapreduce.records import Batch, nested
from minidoop.config import Configuration
from minidoop.fs import FileSystem, FileWriter


def _as_structs(batch: Batch, declared: pa.DataType | None) -> pa.Array:
    names = () if declared is None else declared.names
    if (columns := named_arrays(batch, names)) is not None:
        for name, column in columns.items():
            _check_text(column, name)
        fields = [pa.field(name, column.type) for name, column in columns.items()]
        return nested.struct_array(fields, list(columns.values()), len(batch))
    rows = renamed_rows(batch, names)
    return from_python(rows) if declared is None else from_python(rows, declared)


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
        self._pieces = Pieces(file, context)

    def _admitted(self, rows: pa.Array) -> pa.Array:
        self._seen = self._seen.merged(Seen.of(rows, self._given))
        return rows

    def _part(self) -> Part:
        row_type = self._seen.row_type(self._given)
        if not self._parts or row_type != self._parts[-1].row_type:
            finish = self._parts[-1].finish if self._parts else None
            self._begin(self._pieces.next_file(finish), row_type)
        return self._parts[-1]

    def _finish(self) -> None:
        self._parts[-1].note(self._output, self._seen)
        self._parts[-1].finish()
        if self._pieces.uris:
            context = self._context
            rewrite(self._pieces.uris, self._output, self._seen, context.conf, context.progress)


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
