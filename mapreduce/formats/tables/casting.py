"""Casts that keep each value or fail. Arrow's safe cast turns "007" into 7 and 57 into true."""

from base64 import b64decode
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.formats.tables.column_types import FieldError, field_error
from mapreduce.records import arrays, nested
from mapreduce.records.arrow_types import NUMBERS, TEMPORAL, children, kind_of, unwrapped

NO_FIELDS = pa.field("_no_fields", pa.null())
"""A placeholder for a struct that has no fields yet, since Parquet cannot store an empty one."""


def cast(array: pa.Array, target: pa.DataType, path: str = "", *, parse: bool = False) -> pa.Array:
    """`path` names the field in errors. With `parse`, text may stand for a type that JSON lacks."""
    if array.type == target:
        return array
    array = nested.decoded(array)
    found, wanted = kind_of(array.type), kind_of(target)
    try:
        if pa.types.is_dictionary(target):
            return (
                cast(array, target.value_type, path, parse=parse).dictionary_encode().cast(target)
            )
        if target != unwrapped(target):
            return target.wrap_array(cast(array, target.storage_type, path, parse=parse))
        if array.null_count == len(array):
            return _nulls(len(array), target)
        if parse and found == "text" and wanted in {"bytes", "UUIDs", *TEMPORAL}:
            return _parsed(array, target)
        if found != wanted and not {found, wanted} <= NUMBERS:
            raise field_error(path, f"holds {found}, but its type is {target}")
        if wanted == "structs":
            return _cast_struct(array, target, path, parse)
        if wanted in ("lists", "maps"):
            offsets, values = nested.elements(array)
            given = zip(
                values.flatten() if wanted == "maps" else [values], children(target), strict=True
            )
            parts = [_cast_field(part, field, 0, path, parse) for part, field in given]
            values = (
                parts[0]
                if wanted == "lists"
                else nested.struct_array(children(target), parts, len(values))
            )
            return nested.list_array(target, offsets, values, nested.null_mask(array))
        return _cast_numbers(array, target, parse) if wanted in NUMBERS else array.cast(target)
    except FieldError:
        raise
    except (pa.ArrowException, ValueError) as error:
        raise field_error(path, f"has a value that {target} cannot hold: {error}") from None


def _nulls(size: int, target: pa.DataType) -> pa.Array:
    # Parquet refuses nulls in a required field even under a null parent, as `pa.nulls` has them.
    return pa.array([None] * size, target) if "not null" in str(target) else pa.nulls(size, target)


def _cast_field(
    array: pa.Array, field: pa.Field, absent_parents: int, path: str, parse: bool
) -> pa.Array:
    if not field.nullable and array.null_count > absent_parents:
        raise field_error(path, "is missing or None, but its type does not allow that")
    if not field.nullable and 0 < array.null_count < len(array):
        valid = arrays.to_mask(array.is_valid())  # any value will do under a null parent
        array = arrays.take(array, np.where(valid, np.arange(len(array)), valid.argmax()))
    return cast(array, field.type, path, parse=parse)


def _cast_struct(array: pa.Array, target: pa.DataType, path: str, parse: bool) -> pa.Array:
    given = dict(zip(array.type.names, array.flatten(), strict=True))
    if extra := given.keys() - {*target.names, NO_FIELDS.name}:
        raise field_error(f"{path}.{min(extra)}", "is not in the schema")
    absent = pa.nulls(len(array))
    columns = [
        _cast_field(
            given.get(field.name, absent), field, array.null_count, f"{path}.{field.name}", parse
        )
        for field in target
    ]
    return nested.struct_array(list(target), columns, len(array), nested.null_mask(array))


def _parsed(text: pa.Array, target: pa.DataType) -> pa.Array:
    kind = kind_of(target)
    if kind == "UUIDs":
        raw = [None if each is None else UUID(each).bytes for each in text.to_pylist()]
        return target.wrap_array(pa.array(raw, target.storage_type))
    if kind == "bytes":
        raw = [
            None if each is None else b64decode(each, validate=True) for each in text.to_pylist()
        ]
        return pa.array(raw, target)
    if kind == "times":
        stamps = pc.binary_join_element_wise("1970-01-01", text, "T")
        return stamps.cast(pa.timestamp(target.unit)).cast(target)
    if kind == "datetimes":  # a column with no zone takes UTC times, but Arrow refuses their Z
        text = pc.utf8_rtrim(text, "Z")
    return text.cast(target)


def _converted(numbers: pa.Array, target: pa.DataType, as_printed: bool) -> pa.Array:
    kinds = {kind_of(numbers.type), kind_of(target)}
    if kinds == {"floats", "decimals"} or (as_printed and kinds == {"floats"}):
        numbers = numbers.cast(pa.string())  # a float stands for the digits that it prints as
    elif kinds == {"integers", "decimals"}:
        numbers = numbers.cast(pa.decimal128(20))
    return numbers.cast(target)


def _cast_numbers(numbers: pa.Array, target: pa.DataType, as_printed: bool) -> pa.Array:
    result = _converted(numbers, target, as_printed)
    back = _converted(result, numbers.type, as_printed)
    if not back.equals(numbers):
        for before, after in zip(numbers.to_pylist(), back.to_pylist(), strict=True):
            if before != after and before == before:  # NaN differs from itself
                raise pa.ArrowInvalid(f"{before} would be changed")
    return result
