"""Sorted runs on disk. A file is a series of checksummed frames, each holding one batch."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crc32c import crc32c

from mapreduce.context import Context
from mapreduce.counters import Counter
from mapreduce.records import Batch
from mapreduce.shuffle.frames import read_frame, write_frame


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
                self.checksum = crc32c(write_frame(self._file, piece), self.checksum)
            self._context.count(Counter.SPILLED_RECORDS, len(batch))
        return Segment(self.uri, start, self._file.tell())

    def close(self) -> None:
        self._file.close()


def read_segment(segment: Segment, context: Context) -> Iterator[Batch]:
    try:
        with context.open_scratch(segment.uri) as file:
            file.seek(segment.start)
            while file.tell() < segment.stop:
                yield read_frame(file, segment.stop)
    except EOFError as error:
        raise LostSegmentError(segment, Counter.WRONG_LENGTH, error) from None
    except OSError as error:
        counter = Counter.CONNECTION if isinstance(error, ConnectionError) else Counter.IO_ERROR
        raise LostSegmentError(segment, counter, error) from None
