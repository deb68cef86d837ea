"""Check terasort's output. The report holds its checksum, and a line for each key out of order."""

import posixpath
import sys
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from mapreduce import Context, Job, Mapper, Reducer
from mapreduce.examples.support.tera_records import TERA_INPUT, checksum, keys_of

Findings = Iterator[tuple[str, str]]


class CheckFile(Mapper):
    """Checks the order within a file, and tells the reducer its first and last keys."""

    def setup(self, context: Context) -> None:
        self.name = posixpath.basename(context.split.path)
        self.last: pa.Array | None = None
        self.checksum = 0

    def map(self, offsets: pa.Array, records: pa.Array) -> Iterator[tuple[str, str | list[str]]]:
        keys = keys_of(records)
        if self.last is None:
            yield f"{self.name}:begin", shown(keys[0])
        else:
            keys = pa.concat_arrays([self.last, keys])
        rows = pc.indices_nonzero(pc.less(keys[1:], keys[:-1])).to_pylist()
        pairs = (f"{shown(keys[row])} and {shown(keys[row + 1])}" for row in rows)
        if errors := [f"misorder in {self.name} between {pair}" for pair in pairs]:
            yield "error", errors
        self.last = keys[-1:]
        self.checksum += checksum(records)

    def cleanup(self, context: Context) -> Findings:
        if self.last is not None:
            yield f"{self.name}:end", shown(self.last[0])
            yield "checksum", f"{self.checksum:x}"


def shown(key: pa.Scalar) -> str:
    """Return a key in hex, which sorts as the key does."""
    return bytes(key.as_py()).hex(" ")


class CheckBoundaries(Reducer):
    """The first and last keys of all files arrive in the order of the files' names."""

    last_place = last_key = ""

    def reduce(self, topic: str, values: Iterator[str]) -> Findings:
        if topic == "error":
            yield from ((topic, error) for error in values)
        elif topic == "checksum":
            yield topic, f"{sum(int(value, 16) for value in values):x}"
        else:
            if (key := next(values)) < self.last_key:
                ends = f"  file {self.last_place} key {self.last_key}\n  file {topic} key {key}"
                yield "error", f"bad key partitioning:\n{ends}"
            self.last_place, self.last_key = topic, key


def main(args: list[str]) -> int:
    if len(args) != 2:
        print("teravalidate <out-dir> <report-dir>", file=sys.stderr)
        return 1
    whole_files = {"mapreduce.input.fileinputformat.split.minsize": sys.maxsize}
    Job(
        "TeraValidate",
        input_format=TERA_INPUT,
        batch_mapper=CheckFile,
        reducer=CheckBoundaries,
        reducers=1,
        conf=whole_files,
    ).run(*args)
    return 0
