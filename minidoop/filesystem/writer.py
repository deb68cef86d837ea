"""Files that appear whole or not at all.

`unclosed` is imported on use, as most commands write nothing.
"""

import atexit
import io
import os
import posixpath
import sys
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, Self

from minidoop.host.buffers import Buffer


@atexit.register  # early, so that it runs after the program's own handlers, which may still write
def _settle_at_exit() -> None:
    if unclosed := sys.modules.get("minidoop.filesystem.unclosed"):
        unclosed.settle_at_exit()


def draft_beside(path: str) -> str:
    """Return an unused hidden name, for a store that would show a file before it is whole."""
    return posixpath.join(posixpath.dirname(path), f".{os.urandom(8).hex()}._COPYING_")


class FileWriter(io.BufferedIOBase):
    """A file being written. `close` publishes it; `abort`, or an error under `with`, drops it."""

    saves_if_unclosed = True
    """Turned off by `with`, and by whoever else decides for itself when the file is whole."""

    def __init__(self, name: str, position: int = 0) -> None:
        from minidoop.filesystem import unclosed

        self.name = name
        self._position = self._start = position
        unclosed.opened(self)

    @property
    def is_blank(self) -> bool:
        return self._position == self._start

    @abstractmethod
    def _write(self, data: memoryview) -> None:
        """Take all of `data`, which the caller may change once this returns."""

    @abstractmethod
    def _commit(self) -> None: ...

    @abstractmethod
    def _discard(self) -> None:
        """Undo the write. Also called after `_write` or `_commit` has failed."""

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Buffer, /) -> int:
        if self.closed:
            raise ValueError("write to closed file")
        if not (view := memoryview(data)).nbytes:
            return 0
        try:
            self._write(view.cast("B"))
        except BaseException:
            # Otherwise a later close would publish a file with a hole in it.
            self.abort()
            raise
        self._position += view.nbytes
        return view.nbytes

    def writelines(self, lines: Iterable[Buffer], /) -> None:
        # If `lines` raises, the traceback holds this frame, so the file is not saved on collection.
        super().writelines(lines)

    def close(self) -> None:
        if self.closed:
            return
        try:
            self._commit()
        except BaseException:
            self.abort()
            raise
        self.disown()

    def abort(self) -> None:
        if not self.closed:
            self.disown()
            self._discard()

    def disown(self) -> None:
        """Count as closed, and do nothing to the file. A forked child leaves it to its parent."""
        from minidoop.filesystem import unclosed

        super().close()
        unclosed.closed(self)

    def __enter__(self) -> Self:
        self.saves_if_unclosed = False
        return super().__enter__()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()

    def __del__(self) -> None:
        if hasattr(self, "_start") and not self.closed:
            from minidoop.filesystem import unclosed

            unclosed.collected(self, sys._getframe().f_back)


class TextWriter(io.TextIOWrapper):
    """Text on a `FileWriter`, with the same all-or-nothing rule."""

    def __init__(self, writer: FileWriter, **text_options: Any) -> None:
        self._writer = writer
        try:
            super().__init__(writer, **text_options)
        except BaseException:  # such as an unknown encoding
            writer.abort()
            raise

    def writelines(self, lines: Iterable[str], /) -> None:  # type: ignore[override]
        # As in `FileWriter`.
        super().writelines(lines)

    def __enter__(self) -> Self:
        self._writer.saves_if_unclosed = False
        return super().__enter__()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._writer.abort()

    def __del__(self) -> None:
        """Flush the text. `FileWriter` decides whether an unclosed file is saved."""
        if not self._writer.closed and self.buffer:  # which is None once it is detached
            self.flush()
