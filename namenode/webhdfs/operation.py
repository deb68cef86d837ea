"""How an operation is declared."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from minidoop.server.access import Caller
from minidoop.server.webhdfs import Call
from namenode.services import Services

Operation: TypeAlias = Callable[[Services, Caller, Call], Awaitable[object]]

OPERATIONS: dict[tuple[str, str], Operation] = {}


def operation(method: str, name: str) -> Callable[[Operation], Operation]:
    """Declare an operation, which returns a `Response`, a JSON value, or None for no body."""

    def declare(function: Operation) -> Operation:
        OPERATIONS[method, name] = function
        return function

    return declare
