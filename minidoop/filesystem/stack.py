"""What the stack says about why a file is being closed or collected.

Wrappers call a plain `close` even after an error, and a finalizer is not shown the exception that
is passing, so nothing else tells a whole file from a fragment.
"""

import dis
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

Position = tuple[int, int]


def callers() -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]


def position(frame: FrameType) -> Position:
    """Name the instruction that `frame` is running, without keeping its variables alive."""
    return id(frame.f_code), frame.f_lasti


def leaves_with_block(frame: FrameType) -> bool:
    """Whether `frame` is calling the `__exit__` of a `with` block that has raised."""
    return _instruction(frame) == "WITH_EXCEPT_START"


def discards_uncaught_exception(frame: FrameType) -> bool:
    """Whether `frame` runs a thread or a child process, and has just reported how it failed."""
    is_runner = frame.f_code.co_qualname in ("Thread._bootstrap_inner", "BaseProcess._bootstrap")
    return is_runner and _instruction(frame) == "POP_EXCEPT"


def _instruction(frame: FrameType) -> str:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def is_normal_end(error: SystemExit | GeneratorExit) -> bool:
    """Whether `error` is a `with` block's own `sys.exit(0)`, or its generator's `close()`."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    frames = [frame for frame in frames if frame.f_globals.get("__name__") != "_sitebuiltins"]
    if not frames or frames[-1] not in callers():
        return False  # a signal handler, for one, may have interrupted the writing
    if isinstance(error, SystemExit):
        return not error.code
    is_after_error = not isinstance(error.__context__, GeneratorExit | None)
    return not is_after_error and _is_calling_close(frames[-1].f_back)


def after_instruction(frame: FrameType, then: Callable[[bool], None]) -> None:
    """Step `frame` once, as a debugger does, and tell `then` whether its instruction raised."""
    tracer, frame_tracer, had_opcodes = sys.gettrace(), frame.f_trace, frame.f_trace_opcodes

    def step(frame: FrameType, event: str, argument: Any) -> None:
        frame.f_trace, frame.f_trace_opcodes = frame_tracer, had_opcodes
        sys.settrace(tracer)
        if frame_tracer and (had_opcodes or event != "opcode"):
            frame_tracer(frame, event, argument)
        if event == "exception":
            then(not issubclass(argument[0], StopIteration | StopAsyncIteration))
        else:  # only an exception leaves a frame, or enters a handler, with no instruction between
            handlers = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
            then(event == "return" or any(frame.f_lasti == each.target for each in handlers))

    frame.f_trace, frame.f_trace_opcodes = step, True
    sys.settrace(tracer or (lambda *_: None))


def _is_calling_close(frame: FrameType | None) -> bool:
    """A generator also gets `GeneratorExit` when it is collected, as after its consumer fails."""
    if not frame:
        return False
    operands = [
        instruction.argval
        for instruction in dis.get_instructions(frame.f_code)
        if instruction.offset <= frame.f_lasti and instruction.opname != "PRECALL"
    ]
    return operands[-2:] == ["close", 0]
