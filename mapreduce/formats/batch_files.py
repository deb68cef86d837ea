"""The files in which one job leaves its pairs for the next, just as the shuffle holds them.

A file is a frame for each batch, then a frame with its index, then the offset of that last frame.
Frames hold pickles, so a program reads only the files that its own jobs have written.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from mapreduce.context import Context
from mapreduce.formats.base import BatchWriter, OutputFormat, RecordWriter
from mapreduce.formats.files import FileReader, FileSplit
from mapreduce.formats.uniform_types import ArrowTypes, with_types
from mapreduce.records import Batch, Column, objects, writables
from mapreduce.records.writables import Writable
from mapreduce.shuffle.frames import read_frame, write_frame
from minidoop.fs import FileSystem, FileWriter

FILE_NAME = "pairs"
_TRAILER = struct.Struct("<Q")


class Index(NamedTuple):
    edges: list[int]
    """Where each frame starts, and where the last one stops."""
    records_before: list[int]
    """How many records precede each edge."""
    stored_as: set[tuple[Writable, Writable]]
    """The types of the frames' keys and values."""
    tokens: set[str]
    """Of the classes that the records need."""
    made_classes: dict[str, bytes]


@dataclass(frozen=True)
class FrameSplit(FileSplit):
    first_record: int = 0
    """Counted through all the files."""
    arrow_types: ArrowTypes = (None, None)
    keeps_place = True


class _Writer(BatchWriter):
    def __init__(self, file: FileWriter) -> None:
        self._file, self._index = file, Index([0], [0], set(), set(), {})

    def write_batch(self, batch: Batch) -> None:
        index = self._index
        for piece in Batch(batch.keys, batch.values).bounded():
            write_frame(self._file, piece)
            index.edges.append(self._file.tell())
            index.records_before.append(index.records_before[-1] + len(piece))
            index.stored_as.add((piece.keys.type, piece.values.type))
            for column in piece.keys, piece.values:
                if column.type == writables.Objects:
                    index.tokens.update(objects.tokens_in(column.array))

    def close(self) -> None:
        index = self._index._replace(made_classes=objects.export_classes())
        write_frame(self._file, Batch(Column.of([None]), Column.of([index])))
        self._file.write(_TRAILER.pack(index.edges[-1]))


class BatchOutputFormat(OutputFormat):
    def record_writer(self, context: Context) -> RecordWriter:
        return _Writer(context.create_output(FILE_NAME))


@contextmanager
def _errors_naming(uri: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError) as error:
        raise OSError(f"Cannot read the pairs that a job has left in {uri}: {error}") from None


def read_index(fs: FileSystem, path: str) -> Index:
    with _errors_naming(fs.qualify(path)), fs.open(path, "rb") as file:
        stop = file.seek(-_TRAILER.size, io.SEEK_END)
        file.seek(min(stop, *_TRAILER.unpack(file.read(_TRAILER.size))))
        index: Index = read_frame(file, stop).values.to_list()[0]
        return index


class FrameReader(FileReader):
    split: FrameSplit

    def __init__(self, split: FrameSplit, context: Context) -> None:
        with _errors_naming(split.path):
            super().__init__(split, context)
        self._buffered, self._first_record = io.BufferedReader(self.file), split.first_record

    def batches(self) -> Iterator[Batch]:
        self._buffered.seek(self.split.start)
        while self._buffered.tell() < self.split.end:
            with _errors_naming(self.split.path):
                batch = read_frame(self._buffered, self.split.end)
            yield with_types(batch, self.split.arrow_types)
            self._first_record += len(batch)

    def place(self, row: int) -> str:
        return f"index {self._first_record + row} of the earlier job's pairs"
