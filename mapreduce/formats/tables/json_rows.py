"""Lines of JSON as Arrow structs of a given type.

Arrow's reader is used only for what it reads exactly. It takes ISO strings for timestamps, moves
them to UTC, and rounds large integers.
"""

import io
import json
import math
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa

from mapreduce.formats.tables.casting import cast
from mapreduce.formats.tables.column_types import field_error, rebuilt
from mapreduce.formats.tables.from_python import from_python
from mapreduce.records import arrays, nested
from mapreduce.records.arrow_types import TEMPORAL, kind_of, unwrapped


def finite_float(digits: str) -> float:
    if math.isinf(number := float(digits)):
        raise ValueError(f"{digits} is too large for a float")
    return number


def _as_read(arrow_type: pa.DataType) -> pa.DataType:
    kind = kind_of(arrow_type)
    if kind in {"text", "bytes", "UUIDs", *TEMPORAL}:
        return pa.string()
    return pa.float64() if kind == "floats" else unwrapped(arrow_type)


def read_with_arrow(lines: pa.Array, row_type: pa.DataType, others: str) -> pa.Array | None:
    """Return None if Arrow refuses. `others` is "ignore" or "error", for fields not in the type."""
    from pyarrow import json as arrow_json

    data = arrays.offsets_and_data(arrays.join(lines, b"\n"))[1]
    reading = arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    schema = pa.schema(rebuilt(row_type, _as_read))
    parsing = arrow_json.ParseOptions(schema, unexpected_field_behavior=others)
    with suppress(pa.ArrowException):
        table = arrow_json.read_json(io.BytesIO(data.data), reading, parsing)
        table.validate(full=True)
        if len(table) == len(lines):
            columns = [column.combine_chunks() for column in table.columns]
            return nested.struct_array(table.schema, columns, len(table))
    return None


def _may_be_rounded(rows: pa.Array) -> bool:
    floats = (leaf for leaf in nested.leaves(rows) if pa.types.is_floating(leaf.type))
    return any((np.abs(arrays.to_numbers(each)) >= 2**53).any() for each in floats)


def check_objects(values: list[Any]) -> list[Any]:
    if set(map(type, values)) != {dict}:
        raise field_error("", "is not a JSON object, as a schema or a batch mapper needs")
    return values


def _wanted(value: Any, arrow_type: pa.DataType) -> Any:
    """Return the part of a value that the type asks for. Its numbers have all their digits."""
    kind, inner = kind_of(arrow_type), unwrapped(arrow_type)
    if isinstance(value, dict) and kind == "structs":
        return {field.name: _wanted(value.get(field.name), field.type) for field in inner}
    if isinstance(value, dict) and kind == "maps":
        return {key: _wanted(item, inner.item_type) for key, item in value.items()}
    if isinstance(value, list) and kind == "lists":
        return [_wanted(item, inner.value_type) for item in value]
    if isinstance(value, str) and kind == "decimals":
        with suppress(InvalidOperation):
            return Decimal(value)
    if isinstance(value, Decimal) and kind not in ("decimals", "integers"):
        return float(value)
    return value


def as_structs(lines: pa.Array, row_type: pa.DataType, check: Callable[[], list[Any]]) -> pa.Array:
    """`check` returns the lines' values, or fails at the first line that is not JSON."""
    rows = read_with_arrow(lines, row_type, "ignore")
    if rows is None or _may_be_rounded(rows):
        check_objects(check())
        values = (json.loads(line, parse_float=Decimal) for line in arrays.to_bytes(lines))
        rows = from_python([_wanted(value, row_type) for value in values], row_type)
    return cast(rows, row_type, parse=True)
