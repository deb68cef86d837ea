"""The type of what `write` and `readinto` take. Python names it only from 3.12 on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer as Buffer
else:
    Buffer = bytes | bytearray | memoryview

__all__ = ["Buffer"]
