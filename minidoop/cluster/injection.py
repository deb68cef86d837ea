"""A test's handle on a fault that it has put into the namenode."""

import errno
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from minidoop.client.namenode import NamenodeClient
from minidoop.protocol.transport import UnreachableError


class InjectedFault:
    """Used in a `with` statement, it is removed at the end of the block."""

    def __init__(self, namenode: NamenodeClient, arguments: Sequence[object]) -> None:
        self._namenode, self._id, self._hits = namenode, uuid.uuid4().hex, 0
        self._is_removed = False
        try:
            namenode.call("faults.inject", self._id, *arguments)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise ValueError(error.strerror) from None
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    @property
    def hits(self) -> int:
        """How many calls have met it."""
        self._ask(remove=False)
        return self._hits

    def remove(self) -> None:
        self._ask(remove=True)
        self._is_removed = True

    def _ask(self, *, remove: bool) -> None:
        # A fault ends with the namenode's process, so one that has gone is not waited for.
        if not self._is_removed:
            with suppress(UnreachableError):
                hits = self._namenode.call_once("faults.hits", self._id, remove)
                self._hits = hits or self._hits
