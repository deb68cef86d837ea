"""Checking that rows fit an Avro schema exactly.

fastavro makes a value fit: it reads "007" as a double, drops microseconds and unknown fields, and
takes a naive time for a local one. So rows are encoded, decoded again and compared.
"""

import io
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from mapreduce.formats.avro.decoding import block_of, for_python
from mapreduce.formats.avro.schemas import Schema, parsed, rewritten
from mapreduce.formats.tables.column_types import field_error
from mapreduce.formats.tables.from_python import fields_of, is_missing, plain_value
from mapreduce.records.to_python import MapItems, Ticks


def _plain(value: Any, *, counts: bool) -> Any:
    """Return an equal made of dicts and lists. With `counts`, Ticks become their numbers."""
    has_fields = hasattr(value, "_fields") or hasattr(value, "__dataclass_fields__")
    if has_fields or isinstance(value, Mapping | MapItems):
        return {key: _plain(item, counts=counts) for key, item in fields_of(value).items()}
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return [_plain(item, counts=counts) for item in value]
    if isinstance(value, np.generic | pa.Scalar):
        return _plain(plain_value(value), counts=counts)
    if isinstance(value, Ticks) and counts:
        return value.count
    return None if is_missing(type(value)) else value


def _check_same(given: Any, stored: Any, path: str) -> None:
    if isinstance(given, dict) and isinstance(stored, dict):  # which may have gained defaults
        for name, value in given.items():
            if name not in stored:
                raise field_error(f"{path}.{name}", "is not in the schema")
            _check_same(value, stored[name], f"{path}.{name}")
    elif isinstance(given, list) and isinstance(stored, list) and len(given) == len(stored):
        for pair in zip(given, stored, strict=True):
            _check_same(*pair, path)
    elif not _is_same(given, stored):
        shown = f"{reprlib.repr(given)}, which its type would change to {reprlib.repr(stored)}"
        raise field_error(path, f"has the value {shown}")


def _is_same(given: Any, stored: Any) -> bool:
    if isinstance(stored, UUID) and isinstance(given, str):
        return UUID(given) == stored
    return bool(given == stored or (given != given and stored != stored))  # NaN differs from itself


class Checker:
    def __init__(self, schema: Schema) -> None:
        self._schema = parsed(block_of(rewritten(schema, for_python)))[0]

    def checked(self, rows: list[Any]) -> list[Any]:
        """Return the rows as fastavro should be given them."""
        with suppress(Exception):  # a row at a time is slower, but says what is wrong
            if self._stored(rows) == rows:
                return rows
        return list(map(self._checked_row, rows))

    def _checked_row(self, row: Any) -> Any:
        plain = _plain(row, counts=True)
        try:
            (stored,) = self._stored([plain])
        except Exception as error:  # fastavro raises all sorts
            raise field_error(
                "", f"does not fit the schema: {error}, in {reprlib.repr(row)}"
            ) from None
        _check_same(_plain(row, counts=False), stored, "")
        return plain

    def _stored(self, rows: list[Any]) -> Any:
        import fastavro

        file = io.BytesIO()
        fastavro.schemaless_writer(
            file, self._schema, {"records": rows}, disable_tuple_notation=True
        )
        file.seek(0)
        stored: Any = fastavro.schemaless_reader(file, self._schema)
        return stored["records"]
