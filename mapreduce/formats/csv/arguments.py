"""Checks of what the CSV formats are given."""

import codecs
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pyarrow as pa

from mapreduce.errors import JobError
from mapreduce.formats.csv.quotes import Dialect
from mapreduce.records.arrow_types import NUMBERS, TEMPORAL, kind_of

Schema: TypeAlias = pa.Schema | Mapping[str, pa.DataType | str]
MAX_ROW_BYTES = 512 << 20
_KINDS = NUMBERS | TEMPORAL - {"durations"} | {"text", "booleans", "bytes", "UUIDs"}


def character(text: str, argument: str) -> bytes:
    if len(text) != 1 or not text.isascii() or text in "\0\r\n":
        raise JobError(f"The {argument} of a CSV file is one ASCII character, not {text!r}")
    return text.encode()


def dialect(delimiter: str | None, quote: str | None, max_row_bytes: int) -> Dialect:
    if not 0 < max_row_bytes <= MAX_ROW_BYTES:
        raise JobError(f"max_row_bytes must be from 1 to {MAX_ROW_BYTES}, not {max_row_bytes}")
    if delimiter is not None:
        character(delimiter[0] if delimiter[1:] == " " else delimiter, "delimiter")
    if quote is not None and character(quote, "quote").decode() in f" {delimiter or ','}":
        raise JobError(f"The quote of a CSV file cannot be a space or its delimiter: {quote!r}")
    return Dialect((delimiter or "").encode(), (quote or "").encode(), max_row_bytes)


def encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise JobError(f"There is no text encoding called {name!r}") from None
    return codecs.lookup(name).name


def schema(given: Schema | None) -> pa.Schema:
    try:
        checked = pa.schema(given or [])
    except (TypeError, ValueError) as error:
        raise JobError(
            f'A schema has Arrow\'s types, as in {{"age": "int64"}}, unlike {given!r}: {error}'
        ) from None
    for field in checked:
        if kind_of(field.type) not in _KINDS:
            raise JobError(f"The CSV column {field.name} cannot be read as {field.type}")
    return checked


def nulls(given: Sequence[str]) -> list[str]:
    listed = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(each, str) for each in listed):
        raise JobError(f'nulls is a list of text, such as ["NA", "-1"], not {given!r}')
    return listed


def names(given: Sequence[str] | None, argument: str) -> list[str]:
    listed = [] if given is None else list(given)
    if isinstance(given, str) or not all(isinstance(name, str) for name in listed):
        raise JobError(f"{argument} is a list of the columns' names, not {given!r}")
    if len(set(listed)) < len(listed):
        raise JobError(f"{argument} has {max(listed, key=listed.count)!r} twice")
    return listed
