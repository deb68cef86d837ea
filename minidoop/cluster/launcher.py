"""A process that imports the servers once, then forks a daemon for each request on its stdin.

Importing takes most of a daemon's start, and forked daemons share the imported code's memory.
The daemons are the entry points that pyproject.toml declares as `minidoop.daemons`.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from typing import NoReturn

from minidoop.config import Configuration


class Launcher:
    """The daemons of a `tethered` launcher die with the process that made it, however it ends."""

    def __init__(self, *, tethered: bool = False) -> None:
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *(["--tethered"] if tethered else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def launch(self, role: str, settings: Mapping[str, str], output: str) -> int:
        """Start `namenode` or `datanode`, with stderr in the file `output`; return its pid."""
        assert self._process.stdout
        request = json.dumps([role, dict(settings), output])
        with self._lock:
            print(request, file=self._process.stdin, flush=True)
            said = []
            for line in self._process.stdout:
                if line.strip().isdigit():
                    return int(line)
                said.append(line)
        raise OSError(f"Cannot start the {role}:\n{''.join(said)}")

    def close(self) -> None:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.close()
        self._process.stdout.close()
        self._process.wait()


def _become(run: Callable[[Configuration], int], settings: dict[str, str], output: str) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 1)
    os.dup2(1, 2)
    gc.enable()
    conf = Configuration({**settings, "minidoop.log.to-stderr": False})  # nothing rotates `output`
    sys.exit(run(conf))


def _serve(tethered: bool) -> None:
    from importlib.metadata import distribution  # which the launcher's clients need not load

    gc.disable()
    # Users' own `shell.py` or `webui.py` may be on PYTHONPATH.
    sys.path.insert(0, __file__.rsplit(os.sep, 3)[0])
    entry_points = distribution("minidoop").entry_points.select(group="minidoop.daemons")
    daemons = {entry.name: entry.load() for entry in entry_points}
    gc.freeze()  # a collection would write to, and so unshare, every page of objects
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        if not (pid := os.fork()):
            role, settings, output = json.loads(line)
            _become(daemons[role], settings, output)
        print(pid, flush=True)
    if tethered:
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    _serve("--tethered" in sys.argv)
