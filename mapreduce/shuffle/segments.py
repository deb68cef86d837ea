"""Sorted runs on disk. A file is a series of checksummed frames, each holding one batch."""

import pickle
import struct
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import pyarrow as pa
from crc32c import crc32c

from mapreduce.context import Context
from mapreduce.counters import Counter
from mapreduce.records import Batch, Column

_HEADER = struct.Struct("<QII")  # bytes of data, bytes of types, CRC32C of both


class Segment(NamedTuple):
    """One sorted run."""

    uri: str
    start: int
    stop: int
    map_attempt: str = ""


class LostSegmentError(OSError):
    def __init__(self, segment: Segment, counter: Counter, cause: object) -> None:
        super().__init__(f"Cannot read map output {segment.uri}: {cause}")
        self.map_attempt = segment.map_attempt
        self.counter = counter


class SegmentWriter:
    def __init__(self, name: str, context: Context) -> None:
        self.uri, self._file = context.create_scratch(name)
        self.checksum = 0
        """Of all that has been written."""
        self._context = context

    def write(self, batches: Iterable[Batch]) -> Segment:
        start = self._file.tell()
        for batch in batches:
            for piece in batch.bounded():  # a merge holds a frame of every run
                self._write_frame(piece)
            self._context.count(Counter.SPILLED_RECORDS, len(batch))
        return Segment(self.uri, start, self._file.tell())

    def close(self) -> None:
        self._file.close()

    def _write_frame(self, batch: Batch) -> None:
        columns = {"keys": batch.keys.array, "values": batch.values.array}
        columns |= {"order": batch.order, "group": batch.group}
        present = {name: array for name, array in columns.items() if array is not None}
        table = pa.RecordBatch.from_arrays(list(present.values()), list(present))
        data = table.serialize()
        types = pickle.dumps((batch.keys.type, batch.values.type, table.schema))
        header = _HEADER.pack(len(data), len(types), crc32c(data, crc32c(types)))
        self.checksum = crc32c(header, self.checksum)
        self._file.write(header + types)
        self._file.write(data)


def read_segment(segment: Segment, context: Context) -> Iterator[Batch]:
    try:
        with context.open_scratch(segment.uri) as file:
            file.seek(segment.start)
            while file.tell() < segment.stop:
                yield _read_frame(file, segment)
    except LostSegmentError:
        raise
    except OSError as error:
        counter = Counter.CONNECTION if isinstance(error, ConnectionError) else Counter.IO_ERROR
        raise LostSegmentError(segment, counter, error) from None


def _read_frame(file: IO[bytes], segment: Segment) -> Batch:
    def read(size: int) -> bytes:
        if file.tell() + size > segment.stop or len(data := file.read(size)) < size:
            raise LostSegmentError(segment, Counter.WRONG_LENGTH, "it is cut short")
        return data

    data_size, types_size, checksum = _HEADER.unpack(read(_HEADER.size))
    types, data = read(types_size), read(data_size)
    if not types or crc32c(data, crc32c(types)) != checksum:
        raise LostSegmentError(segment, Counter.IO_ERROR, "checksum error")
    key_type, value_type, schema = pickle.loads(types)
    table = pa.ipc.read_record_batch(pa.py_buffer(data), schema)
    columns = dict(zip(schema.names, table.columns, strict=True))
    keys, values = Column(key_type, columns.pop("keys")), Column(value_type, columns.pop("values"))
    return Batch(keys, values, **columns)
