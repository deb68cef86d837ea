"""Our files in the shapes that fsspec, its caches and its users expect."""

import dis
import io
import sys
import traceback
from contextlib import closing
from pathlib import Path
from types import FrameType
from typing import Any, Self

from fsspec.caching import MMapCache
from fsspec.compression import compr
from fsspec.spec import AbstractBufferedFile

from minidoop.filesystem import unclosed
from minidoop.filesystem.base import changed_error
from minidoop.fs import FileWriter
from minidoop.host.buffers import Buffer

# Modules whose frames can stand between a `with` block and the upload that ends it.
_WRAPPER_MODULES = ("minidoop.integrations", "fsspec.", "pandas.io.common", "contextlib")


def _leaves_with_block(frame: FrameType) -> bool:
    """Whether `frame` is calling the `__exit__` of a `with` block that has raised."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] == "WITH_EXCEPT_START"


def _callers() -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(sys._getframe())]


def is_upload_of_failed_write() -> bool:
    """`simplecache` and `filecache` write to a local file, and upload it even after an error."""
    from_cache = False
    for frame in _callers() if sys.exception() else ():
        module: str = frame.f_globals.get("__name__", "")
        from_cache |= module == "fsspec.implementations.cached"
        if _leaves_with_block(frame):
            return from_cache
        if not module.startswith(_WRAPPER_MODULES):
            break
    return False


class ReadFile(io.BufferedReader):
    def __init__(self, raw: io.RawIOBase) -> None:
        super().__init__(raw)
        self.size = self.seek(0, io.SEEK_END)  # fsspec's callers look for this
        self.seek(0)


class CachedReadFile(AbstractBufferedFile):  # type: ignore[misc]
    """Slower than `ReadFile`, but it takes one of fsspec's caches, as `blockcache` needs."""

    def __init__(self, fs: Any, file: ReadFile, path: str, version: str, **options: Any) -> None:
        self._file, self._version = file, version
        super().__init__(fs, path, size=file.size, **options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "cache" and isinstance(value, MMapCache) and value.location:
            self._keep_to_one_version(value)
        super().__setattr__(name, value)

    def _keep_to_one_version(self, cache: MMapCache) -> None:
        """`blockcache` mixes a file's blocks with its replacement's, even with `check_files`."""
        cache.multi_fetcher = None  # it opens the path again
        note = Path(f"{cache.location}.version")
        if not note.exists():
            note.write_text(self._version)
        elif note.read_text() != self._version:
            raise changed_error(self.path, since=f"cached; empty the cache in {note.parent}")

    def _fetch_range(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(max(0, end - start))

    def close(self) -> None:
        self._file.close()
        super().close()


class WriteFile(io.BufferedIOBase):
    """A file that is dropped if a `with` block closes it because of an error.

    fsspec, pandas and the text and compression layers then call a plain `close`, so this looks at
    the call stack. An active exception is not enough: an `except` clause may close a whole file.
    """

    mode = "wb"

    def __init__(self, writer: FileWriter, autocommit: bool) -> None:
        self._writer, self.autocommit = writer, autocommit
        writer.saves_if_unclosed = autocommit
        self.name = self.path = writer.name
        self._earlier_error = sys.exception()
        self._is_abandoned = False

    @property
    def closed(self) -> bool:
        return super().closed or self._writer.closed

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._writer.tell()

    def write(self, data: Buffer, /) -> int:
        if self.closed:
            raise ValueError("write to closed file")
        return self._writer.write(data)

    def close(self) -> None:
        if self.closed:
            return
        super().close()
        if self._has_failed():
            self.discard()
        elif self.autocommit and not self._is_abandoned:
            self.commit()

    def commit(self) -> None:
        self._writer.close()

    def discard(self) -> None:
        self._writer.abort()

    def abandon(self, _: object = None) -> None:
        """Note that nobody closed the file, so that `unclosed` decides whether it is saved."""
        self._is_abandoned = True

    _dealloc_warn = abandon  # a text layer calls this before `close`, if it is being collected

    def _has_failed(self) -> bool:
        is_new_error = sys.exception() not in (None, self._earlier_error)
        if is_new_error and any(map(_leaves_with_block, _callers())):
            return True
        # PyArrow leaves a file open and empty when it refuses an option.
        return self._writer.is_blank and (
            self._is_abandoned or any(frame.f_globals is vars(unclosed) for frame in _callers())
        )

    def __enter__(self) -> Self:
        self._writer.saves_if_unclosed = False
        return super().__enter__()

    def __del__(self) -> None:
        self.abandon()
        self.close()


class CompressedFile(io.BufferedIOBase):
    """Closes the file beneath it, which most of fsspec's compressors do not."""

    mode = "wb"

    def __init__(self, file: WriteFile, compression: str, mode: str) -> None:
        self._file, self.name = file, file.name
        self._dealloc_warn = file.abandon
        self._compressor = compr[compression](file, mode=mode[0])

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._compressor.tell())

    def write(self, data: Buffer, /) -> int:
        self._compressor.write(data)
        return memoryview(data).nbytes

    def close(self) -> None:
        super().close()
        if not self._file.closed:
            with closing(self._file):
                self._compressor.close()

    def __del__(self) -> None:
        self._file.abandon()
        self.close()
