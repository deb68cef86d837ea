"""Fields of CSV text as values of a declared type. A value is kept exactly, or refused."""

import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from decimal import Context, Decimal, Inexact, InvalidOperation
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.formats.tables.casting import cast
from mapreduce.formats.tables.column_types import field_error
from mapreduce.records import arrays
from mapreduce.records.arrow_types import NUMBERS, TEMPORAL, kind_of, unwrapped

_DECIMAL_DIGITS = {32: 9, 64: 18, 128: 38, 256: 76}
"""The most that so many bits hold."""


class Spelling(NamedTuple):
    nulls: Sequence[str]
    """What stands for a missing value."""
    decimal: str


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


def _decimals(text: pa.Array, target: pa.DataType) -> pa.Array:
    """Arrow's parser wraps around when digits overflow, so Python rewrites the values that may."""
    safe_size = max(0, _DECIMAL_DIGITS[target.bit_width] - abs(target.scale))
    may_overflow = pc.match_substring_regex(text, f"[eE]|.{{{safe_size + 1}}}")
    if may_overflow.true_count:
        exact = Context(target.precision, traps=[Inexact, InvalidOperation])
        unit, doubtful = Decimal(f"1e{-target.scale}"), text.filter(may_overflow).to_pylist()
        plain = [f"{exact.quantize(Decimal(digits), unit):f}" for digits in doubtful]
        text = pc.replace_with_mask(text, may_overflow, _as_text(plain))
    return text.cast(target)


def _parsed(text: pa.Array, target: pa.DataType) -> pa.Array:
    kind = kind_of(target)
    if kind == "integers":
        text = _integers(text, unwrapped(target))
    elif kind == "floats":
        text = _floats(text)
    elif kind == "decimals":
        text = _decimals(text, unwrapped(target))
    elif kind == "booleans":
        text = text.cast(unwrapped(target))
    return cast(text, target, parse=True)


def _tidied(text: pa.Array, kind: str, spelling: Spelling) -> pa.Array:
    text = _without(pc.utf8_trim_whitespace(text), ["", *spelling.nulls])
    if kind == "integers":  # pandas writes 12 as 12.0 in a column that has nulls
        return pc.replace_substring_regex(text, r"^(?:\+|(-))?(\d+)(?:\.0)?$", r"\1\2")
    return text


def _values(text: pa.Array, target: pa.DataType, spelling: Spelling) -> pa.Array:
    if (kind := kind_of(target)) == "text":
        return cast(text, target)
    if kind in NUMBERS and spelling.decimal != ".":
        if pc.match_substring(text, ".").true_count:
            raise pa.ArrowInvalid("a point may be a mark for thousands")
        text = pc.replace_substring(text, spelling.decimal, ".")
    if pc.min(pc.binary_length(text)).as_py():
        with suppress(ValueError, ArithmeticError):  # most columns need no tidying
            return _parsed(text, target)
    return _parsed(_tidied(text, kind, spelling), target)


def typed(text: pa.Array, field: pa.Field, spelling: Spelling) -> pa.Array:
    """An empty field is null, unless it is text. An error shows the first of the values."""
    try:
        present = _without(text, spelling.nulls) if spelling.nulls else text
        values = _values(present, field.type, spelling)
    except (ValueError, ArithmeticError):
        shown = text[0].as_py()
        if kind_of(field.type) in NUMBERS and re.fullmatch(r"[-+]?\d+,\d+", shown):
            remedy = 'If that is a decimal comma, pass decimal=","'
        elif kind_of(field.type) in TEMPORAL and re.search(r"\d", shown):
            remedy = "Dates and times must be in ISO 8601, with an offset if the type has a zone"
        else:
            remedy = "If it marks a missing value, add it to nulls"
        raise field_error(
            field.name,
            f"has the value {reprlib.repr(shown)}, which {field.type} cannot hold. {remedy}; "
            "to read the column as text, leave it out of the schema",
        ) from None
    if values.null_count and not field.nullable:
        raise field_error(field.name, "has no value, but its type does not allow that")
    return values
