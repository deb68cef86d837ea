"""Tuning of glibc's allocator, for processes that pass megabytes through short-lived buffers.

By default each such buffer goes back to the system when it is freed, and faulting its pages in
again costs more than filling them. With another C library these functions do nothing.
"""

from ctypes import CDLL

_LIBC = CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def release_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
