"""Records as the lines that a program reads, and the lines that it writes as records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from mapreduce.errors import RecordError
from mapreduce.formats.base import nulls
from mapreduce.formats.lines import MAX_LINE_BYTES, line_ends
from mapreduce.history import Kind
from mapreduce.records import Batch, Column, arrays, printing, writables
from mapreduce.records.arrays import Numbers
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.records.fields import Fields, separator_setting
from minidoop.config import Configuration, SettingError

# Lines are often a few bytes each, and the arrays that describe them should fit a CPU's cache.
_OUTPUT_BYTES = BATCH_BYTES // 4


def _is_key_only(conf: Configuration, setting: str) -> bool:
    name = conf.get(setting, "text").strip()
    if name.lower() not in ("text", "keyonlytext"):
        raise SettingError(f"Bad value '{name}' for {setting}: expected text or keyonlytext")
    return name.lower() == "keyonlytext"


def _text(column: Column, separator: bytes) -> pa.Array:
    is_raw = column.type == writables.BytesWritable
    return column.array if is_raw else printing.printed(column, separator)


@dataclass(frozen=True)
class InputLines:
    separator: bytes
    with_keys: bool
    with_values: bool

    @classmethod
    def configured(cls, conf: Configuration, kind: Kind, *, with_keys: bool = True) -> Self:
        key_only = _is_key_only(conf, f"stream.{kind}.input")
        separator = conf.get(f"stream.{kind}.input.field.separator", "\t")
        return cls(
            separator.encode("utf-8", "surrogateescape"), with_keys or key_only, not key_only
        )

    def encode(self, batch: Batch) -> memoryview:
        sides = [batch.keys] * self.with_keys + [batch.values] * self.with_values
        parts = [part for side in sides for part in (self.separator, _text(side, self.separator))]
        return arrays.offsets_and_data(arrays.join(*parts[1:], b"\n"))[1].data


@dataclass(frozen=True)
class OutputLines:
    """A line with no more than `key_fields` fields is all key, and its value is empty."""

    separator: bytes
    key_fields: int
    key_only: bool

    @classmethod
    def configured(cls, conf: Configuration, kind: Kind) -> Self:
        return cls(
            separator_setting(conf, f"stream.{kind}.output.field.separator"),
            max(1, conf.get_int(f"stream.num.{kind}.output.key.fields", 1)),
            _is_key_only(conf, f"stream.{kind}.output"),
        )

    def decode(self, chunks: Iterable[bytes]) -> Iterator[Batch]:
        pending = bytearray()
        for chunk in chunks:
            pending += chunk
            if len(pending) >= _OUTPUT_BYTES and (b"\n" in chunk or b"\r" in chunk):
                buffer = bytes(pending)
                stops, nexts = line_ends(buffer, False)
                if len(stops):
                    del pending[: nexts[-1]]
                    yield self._records(buffer, stops, nexts)
            if len(pending) > MAX_LINE_BYTES:
                raise RecordError(f"A program wrote a line of more than {MAX_LINE_BYTES} bytes")
        if pending:
            buffer = bytes(pending if pending.endswith(b"\n") else pending + b"\n")
            yield self._records(buffer, *line_ends(buffer, True))

    def _records(self, buffer: bytes, stops: Numbers, nexts: Numbers) -> Batch:
        def text(starts: Numbers, stops: Numbers) -> Column:
            return Column(writables.Text, arrays.from_spans(buffer, starts, stops))

        starts = np.append(0, nexts[:-1])
        if self.key_only:
            return Batch(text(starts, stops), nulls(len(starts)))
        fields = Fields(np.frombuffer(buffer, np.uint8, nexts[-1]), starts, stops, self.separator)
        cuts = fields.stop(self.key_fields)
        return Batch(text(starts, cuts), text(fields.after(cuts), stops))
