"""Which directories a job may replace."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from mapreduce.driver.side_files import side_files
from mapreduce.driver.workspace import scratch_root
from mapreduce.errors import JobError
from mapreduce.formats.listing import INPUT_PATHS, split_paths
from mapreduce.history import history_directory
from minidoop.config import Configuration
from minidoop.fs import FileStatus, FileSystem, resolve
from minidoop.host.paths import is_within

OVERWRITE = "minidoop.output.overwrite"

Needed = tuple[str, FileSystem, str]
"""What a path is to the user, such as "the input", and where it is."""


def files_read(conf: Configuration) -> Iterator[Needed]:
    """Yield a job's inputs and side files. Its input format must have made its splits."""
    for pattern in filter(None, split_paths(conf.get(INPUT_PATHS, ""))):
        fs, path = resolve(pattern, conf)
        for match in fs.glob(path):
            yield from (("the input", fs, status.path) for status in _visible_tree(fs, match))
    for file in side_files(conf):
        fs, path = resolve(file.uri, conf)
        yield from (("the side file", fs, status.path) for status in fs.tree(fs.stat(path)))


def _visible_tree(fs: FileSystem, top: FileStatus) -> Iterator[FileStatus]:
    if not top.name.startswith(("_", ".")):
        yield top
        for status in fs.scandir(top.path) if top.is_dir else ():
            yield from _visible_tree(fs, status)


def places_in_use(fs: FileSystem, conf: Configuration) -> Iterator[Needed]:
    """Yield what nobody means to replace with a job's output."""
    places = {
        "the root directory": "/",
        "the current directory": fs.working_directory,
        "the home directory": fs.home_directory,
    }
    if fs.scheme == "file":
        places |= {
            "the directory for temporary files": tempfile.gettempdir(),
            "minidoop's own directory": conf["minidoop.home"],
            "the scratch space": scratch_root(conf),
            "the Python environment": sys.prefix,
            "the Python installation": sys.base_prefix,
            "the running script": getattr(sys.modules["__main__"], "__file__", None) or ".",
        }
    elif fs.scheme in ("hdfs", "minidoop", "webhdfs", "swebhdfs"):
        places["the job history"] = history_directory(conf)
    return ((role, fs, fs.absolute(path)) for role, path in places.items())


def refuse_to_lose(needed: Iterable[Needed], fs: FileSystem, output: str) -> None:
    @cache
    def holds(path: str) -> bool:
        if fs.scheme != "file":
            return is_within(path, output)
        # Links, mounts and a disk that ignores case all give one directory several names.
        with suppress(OSError):
            if path == output or os.path.samefile(path, output):
                return True
        return any(map(holds, {os.path.dirname(path), os.path.realpath(path)} - {path}))

    for role, store, path in needed:
        if holds(path) and (store.identity == fs.identity or _look_alike(store, fs, path)):
            cause = f"is {role}" if path == output else f"holds {role} {store.qualify(path)}"
            raise JobError(f"Cannot overwrite {fs.qualify(output)}: it {cause}")


def _look_alike(first: FileSystem, second: FileSystem, path: str) -> bool:
    """One store may have addresses that cannot be told to be equal, such as a host's two names."""
    one, other = first.stat(path), second.find(path)
    if other is None or one.is_dir or other.is_dir:
        return False
    # Clients round a time to milliseconds in different ways.
    return one.length == other.length and abs(one.modified_ms - other.modified_ms) <= 1
