"""Fields of CSV text as values of a declared type. A value is kept exactly, or refused."""

import reprlib
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.formats.tables.casting import cast
from mapreduce.formats.tables.column_types import field_error
from mapreduce.records import arrays
from mapreduce.records.arrow_types import kind_of, unwrapped


def _as_text(items: Sequence[str]) -> pa.Array:
    return arrays.from_text(items).view(pa.large_string()).cast(pa.string())


def _without(text: pa.Array, nulls: Sequence[str]) -> pa.Array:
    is_null = pc.is_in(text, _as_text(nulls))
    return pc.if_else(is_null, pa.nulls(len(text), text.type), text) if is_null.true_count else text


def _integers(text: pa.Array, target: pa.DataType) -> pa.Array:
    data = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    # Arrow reads hexadecimal as bits, so that 0xFF would be -1 in an int8.
    if (b"x" in data or b"X" in data) and pc.match_substring_regex(text, "[xX]").true_count:
        raise pa.ArrowInvalid("hexadecimal")
    return text.cast(target)


def _floats(text: pa.Array) -> pa.Array:
    numbers = text.cast(pa.float64())
    sizes = np.abs(arrays.to_numbers(numbers))
    doubtful = arrays.take(text, np.flatnonzero((sizes >= 2**53) | (sizes == 0)))
    for digits in filter(None, doubtful.unique().to_pylist()):
        exact, rounded = Decimal(digits), float(digits)
        is_integer = digits.lstrip("+-").isdigit()
        # An integer may be an id, whose every digit counts. Any other number must be in range.
        if (is_integer or abs(rounded) in (0, float("inf"))) and exact != Decimal(rounded):
            raise pa.ArrowInvalid("out of range")
    return numbers


def _parsed(text: pa.Array, target: pa.DataType) -> pa.Array:
    kind = kind_of(target)
    if kind == "integers":
        text = _integers(text, unwrapped(target))
    elif kind == "floats":
        text = _floats(text)
    elif kind in ("decimals", "booleans"):
        text = text.cast(unwrapped(target))
    return cast(text, target, parse=True)


def _tidied(text: pa.Array, kind: str, nulls: Sequence[str]) -> pa.Array:
    text = _without(pc.utf8_trim_whitespace(text), ["", *nulls])
    if kind == "integers":  # pandas writes 12 as 12.0 in a column that has nulls
        return pc.replace_substring_regex(text, r"^(?:\+|(-))?(\d+)(?:\.0*)?$", r"\1\2")
    return text


def typed(text: pa.Array, field: pa.Field, nulls: Sequence[str]) -> pa.Array:
    """An empty field is null, unless it is text. An error shows the first of the values."""
    kind, given = kind_of(field.type), text
    if nulls:
        text = _without(text, nulls)
    if kind == "text":
        values = cast(text, field.type)
    else:
        values = None
        with suppress(ValueError, ArithmeticError):
            if arrays.lengths(given).all():
                values = _parsed(text, field.type)
        try:
            if values is None:
                values = _parsed(_tidied(text, kind, nulls), field.type)
        except (ValueError, ArithmeticError):
            raise field_error(
                field.name,
                f"has the value {reprlib.repr(given[0].as_py())}, which {field.type} cannot hold. "
                "If it marks a missing value, add it to nulls; to read the column as text, leave "
                "it out of the schema",
            ) from None
    if values.null_count and not field.nullable:
        raise field_error(field.name, "has no value, but its type does not allow that")
    return values
