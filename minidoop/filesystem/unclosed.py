"""What becomes of a file that is never closed.

It is saved, as the built-in `open` would have it, when it is collected or the program ends. It is
dropped instead if an exception is ending the program, or the task attempt that opened it.
"""

import gc
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import FrameType, TracebackType
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary


class File(Protocol):
    name: str
    saves_if_unclosed: bool

    @property
    def is_blank(self) -> bool: ...

    def close(self) -> None: ...

    def abort(self) -> None: ...

    def disown(self) -> None: ...


class _Entry(NamedTuple):
    owner: object
    """The `settling` block in which it was opened, if any."""
    parts: dict[str, Any]
    """The file's attributes, held so that the collector does not close them before the file."""


_open: WeakKeyDictionary[File, _Entry] = WeakKeyDictionary()
_owner: ContextVar[object] = ContextVar("owner", default=None)
_undecided: set[File] = set()  # kept until it is known whether an exception will be caught
_in_cycles: list[File] = []


def opened(file: File) -> None:
    _open[file] = _Entry(_owner.get(), vars(file))


def closed(file: File) -> None:
    _open.pop(file, None)
    _undecided.discard(file)


def collected(file: File, frame: FrameType | None) -> None:
    """Save or drop a file whose last reference has just gone, while `frame` was running."""
    if not file.saves_if_unclosed or _is_ending_on_exception():
        _drop([file])
    elif file not in _open:
        # It is in a reference cycle. Wait, since its wrappers may still have bytes to flush.
        _in_cycles.append(file)
        if _save_after_collection not in gc.callbacks:
            gc.callbacks.append(_save_after_collection)
    elif not _is_unwinding(frame):
        file.close()
    elif file.is_blank:  # as in `fs.open(path, "w").write(fail())`, which may be tried again
        file.abort()
    else:
        _undecided.add(file)


@contextmanager
def settling() -> Iterator[None]:
    """Save the files that the block opens and leaves open, or drop them if it raises."""
    token = _owner.set(owner := object())
    try:
        yield
    except BaseException:
        _drop(_still_open(owner))
        raise
    else:
        _save(_still_open(owner))
    finally:
        _owner.reset(token)


def _still_open(owner: object = None) -> list[File]:
    files = [file for reference in _open.keyrefs() if (file := reference())]
    return [file for file in files if (entry := _open.get(file)) and owner in (None, entry.owner)]


def _save(files: list[File]) -> None:
    _drop([file for file in files if not file.saves_if_unclosed])
    files = [file for file in files if file.saves_if_unclosed]
    _close_in_reverse([*files, *_wrappers_of(files)])


def _drop(files: list[File]) -> None:
    for file in files:
        file.abort()


def _close_in_reverse(files: Sequence[Any]) -> None:
    """Close them all, even if one fails."""
    with ExitStack() as stack:
        for file in files:
            stack.callback(file.close)


def _wrappers_of(files: Sequence[object]) -> list[object]:
    """Find the objects that buffer bytes for `files`, such as a `GzipFile`, innermost first."""
    found: dict[int, object] = {id(file): file for file in files}
    layer = files
    while layer:
        holders = gc.get_referrers(*layer)
        if attributes := [holder for holder in holders if type(holder) is dict]:
            holders += gc.get_referrers(*attributes)
        layer = [holder for holder in holders if id(holder) not in found and _is_wrapper(holder)]
        found |= {id(wrapper): wrapper for wrapper in layer}
    return [*found.values()][len(files) :]


def _is_wrapper(holder: object) -> bool:
    """Private classes do not count: the public wrapper that owns one will close it."""
    kind = type(holder)
    return hasattr(kind, "close") and hasattr(kind, "__del__") and kind.__name__[0].isupper()


def _is_unwinding(frame: FrameType | None) -> bool:
    """Whether an exception is passing through `frame`. A finalizer sees only its new traceback."""
    return frame is not None and any(
        type(young) is TracebackType and young.tb_frame is frame and young.tb_lasti == frame.f_lasti
        for generation in (0, 1)
        for young in gc.get_objects(generation)
    )


def _is_ending_on_exception() -> bool:
    # A prompt or a test runner also leaves its last traceback here, and then carries on.
    traceback = getattr(sys, "last_traceback", None)
    return traceback is not None and not traceback.tb_frame.f_back and not hasattr(sys, "ps1")


def _save_after_collection(phase: str, _: object) -> None:
    # Unregister at once, since a Ctrl-C that arrives during a collector's callback is lost.
    gc.callbacks.remove(_save_after_collection)
    files, _in_cycles[:] = _in_cycles[:], []
    _close_in_reverse(files)


def settle_at_exit() -> None:
    files = _still_open()
    if not _is_ending_on_exception():
        _save(files)
    elif files:
        _drop(files)
        names = ", ".join(file.name for file in files)
        warnings.warn(f"Not saved, as the program ends on an exception: {names}", stacklevel=1)


def _disown_all() -> None:
    for file in _still_open():
        file.disown()


os.register_at_fork(after_in_child=_disown_all)
