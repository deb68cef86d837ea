"""Starting a command, also if its script was saved on Windows or names an absent Python."""

import codecs
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from subprocess import PIPE, Popen
from typing import IO, NamedTuple

from mapreduce.streaming import python2

_PYTHON = re.compile(r"python[\d.]*(\.exe)?")
_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}
_BROKEN_BY_CR = _SHELLS | {"awk", "gawk", "mawk", "nawk", "sed"}
_WRAPPERS = {"env", "nice", "nohup", "stdbuf", "time", "timeout"}
_HEAD_BYTES = 1024


class Child(NamedTuple):
    process: Popen[bytes]
    stdin: IO[bytes]
    unread: IO[bytes]
    """The child's end of that pipe, which tells how much it has yet to read."""


def split_command(command: str) -> list[str]:
    """Split at the spaces outside quotes. As in Hadoop, there is no shell and no escape."""
    words = shlex.shlex(command, posix=True)
    words.whitespace, words.whitespace_split, words.escape, words.commenters = " ", True, "", ""
    try:
        return list(words)
    except ValueError:
        raise ValueError(f"A quote is not closed in the command: {command}") from None


@contextmanager
def started(words: Sequence[str], env: Mapping[str, str]) -> Iterator[Child]:
    """Yield the running command, with three pipes. It stays in this process's group."""
    with ExitStack() as stack:
        name, *arguments = _honor_python2(words, env)
        argv, script = _interpreted([_find_program(name, env), *arguments], env)
        descriptors = []
        if script and (text := _as_unix_text(argv[script])):
            # The original is the user's, or is shared with other tasks.
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.write(text)
            copy.seek(0)
            descriptors.append(copy.fileno())
            argv[script] = f"/dev/fd/{copy.fileno()}"
        outlet, inlet = os.pipe()
        unread = stack.enter_context(open(outlet, "rb", 0))
        stdin = stack.enter_context(open(inlet, "wb", 0))
        process = stack.enter_context(
            Popen(argv, 0, stdin=unread, stdout=PIPE, stderr=PIPE, env=env, pass_fds=descriptors)
        )
        stack.callback(process.kill)
        yield Child(process, stdin, unread)


def _honor_python2(words: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Replace a plain `python`, which leaves the version open, if its script names Python 2."""
    candidates = words if os.path.basename(words[0]) in _WRAPPERS else words[:1]
    for place, name in enumerate(candidates):
        if python2.is_unversioned(name) and not os.path.isfile(name):
            arguments = words[place + 1 :]
            if os.path.isfile(script := python2.script_in(arguments)):
                with open(script, "rb") as file:
                    if asked := python2.named_by(file.read(_HEAD_BYTES)):
                        return [*words[:place], _find_program(asked, env), *arguments]
    return list(words)


def _which(name: str, env: Mapping[str, str]) -> str | None:
    """Look on the PATH. A Python that is not there is replaced by one of its major version."""
    if found := shutil.which(name, path=env["PATH"]):
        return found
    if not python2.is_python2(name):
        return sys.executable if _PYTHON.fullmatch(re.split(r"[/\\]", name)[-1]) else None
    for program in python2.PROGRAMS:
        if found := shutil.which(program, path=env["PATH"]):
            return found
    raise FileNotFoundError(
        f'Cannot run program "{name}": Python 2 is not installed, and Python 3 could give other '
        "results. Install Python 2, or port the script and name python3"
    )


def _find_program(name: str, env: Mapping[str, str]) -> str:
    """Look in the task's directory, then on the PATH."""
    if os.path.isfile(name):
        return os.path.join(os.getcwd(), name)
    if found := _which(name, env):
        return found
    raise FileNotFoundError(
        f'Cannot run program "{name}": it is neither in the task\'s directory nor on the PATH. '
        "Send it along with -files"
    )


def _interpreted(argv: list[str], env: Mapping[str, str]) -> tuple[list[str], int]:
    """Put the interpreter first. Also return the script's index if CRs would break it, else 0."""
    if interpreter := _interpreter(argv[0], env):
        is_fragile = not _BROKEN_BY_CR.isdisjoint(map(os.path.basename, interpreter))
        return [*interpreter, *argv], len(interpreter) if is_fragile else 0
    if os.path.basename(argv[0]) in _SHELLS and "-c" not in argv:
        operands = (place for place, word in enumerate(argv) if place and os.path.isfile(word))
        return argv, next(operands, 0)
    return argv, 0


def _interpreter(path: str, env: Mapping[str, str]) -> list[str]:
    """Do what the kernel does with `#!`, but need no execute bit and allow a BOM and a CR."""
    if not os.access(path, os.R_OK):
        return []
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"The script {os.path.basename(path)} is in UTF-16; save it as UTF-8")
    if not head.startswith(b"#!") or not (words := os.fsdecode(head[2:].split(b"\n")[0]).split()):
        if b"\0" in head:
            return []
        return [sys.executable if path.endswith(".py") else "/bin/sh"]
    if os.path.basename(words[0]) == "env" and words[1:] and not re.search("^-|=", words[1]):
        del words[0]
    name, *options = words
    if found := _which(name, env) or shutil.which(os.path.basename(name), path=env["PATH"]):
        return [found, *options]
    raise FileNotFoundError(
        f'Cannot run program "{os.path.basename(path)}": its interpreter {name} is not installed'
    )


def _as_unix_text(path: str) -> bytes | None:
    """Return a script without its BOM and CRs, or None if its first line has neither."""
    with open(path, "rb") as file:
        first = file.readline(_HEAD_BYTES)
        if not (first.startswith(codecs.BOM_UTF8) or first.endswith(b"\r\n")):
            return None
        return (first + file.read()).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
