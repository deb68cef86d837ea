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
from mapreduce.formats.origins import origins
from mapreduce.formats.tables.partitions import is_partition
from mapreduce.history import history_directory
from mapreduce.inheritance import modules
from minidoop.config import Configuration
from minidoop.filesystem import globs
from minidoop.fs import FileStatus, FileSystem, resolve
from minidoop.host.paths import is_within

OVERWRITE = "minidoop.output.overwrite"
_LOCAL = ("file", "local")  # ours and fsspec's

Needed = tuple[str, FileSystem, str]
"""What a path is to the user, such as "the input", and where it is."""


def files_read(conf: Configuration) -> Iterator[Needed]:
    """Yield a job's inputs and side files. Its input format must have made its splits."""
    for pattern in sorted(origins(conf)):
        fs, path = resolve(pattern, conf)
        for match in fs.glob(path):
            if _may_be_read(match) or not globs.has_wildcard(path):
                yield from (("the input", fs, status.path) for status in _input_tree(fs, match))
    for file in side_files(conf):
        fs, path = resolve(file.uri, conf)
        yield from (("the side file", fs, status.path) for status in fs.tree(fs.stat(path)))


def _may_be_read(status: FileStatus) -> bool:
    return is_partition(status.name) or not status.name.startswith(("_", "."))


def _input_tree(fs: FileSystem, top: FileStatus) -> Iterator[FileStatus]:
    yield top
    for status in filter(_may_be_read, fs.scandir(top.path)) if top.is_dir else ():
        yield from _input_tree(fs, status)


def places_in_use(fs: FileSystem, conf: Configuration) -> Iterator[Needed]:
    """Yield what nobody means to replace with a job's output."""
    places = [
        ("the root directory", "/"),
        ("the current directory", fs.working_directory),
        ("the home directory", fs.home_directory),
    ]
    if fs.scheme in _LOCAL:
        places += _local_places(conf)
    elif fs.scheme in ("hdfs", "minidoop", "webhdfs", "swebhdfs"):
        places.append(("the job history", history_directory(conf)))
    return ((role, fs, fs.absolute(path)) for role, path in places)


def _local_places(conf: Configuration) -> Iterator[tuple[str, str]]:
    yield "the current directory", os.getcwd()
    yield "the home directory", os.path.expanduser("~")
    yield "the directory for temporary files", tempfile.gettempdir()
    yield "minidoop's own directory", conf["minidoop.home"]
    yield "the scratch space", scratch_root(conf)
    yield "the Python environment", sys.prefix
    yield "the Python installation", sys.base_prefix
    for name, module in modules.own_modules(list(sys.modules)).items():
        role = "the running script" if name == "__main__" else f"the module {name}"
        yield from ((role, path) for path in modules.places(module))
    # Only the tasks may import a module from here.
    yield from (("the directory of modules", path) for path in sys.path if os.path.isdir(path))


def refuse_to_lose(needed: Iterable[Needed], fs: FileSystem, output: str) -> None:
    @cache
    def holds(path: str) -> bool:
        if fs.scheme not in _LOCAL:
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
