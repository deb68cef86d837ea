"""Files and archives that every task finds in its current directory."""

import os
import posixpath
import shutil
from typing import NamedTuple

from mapreduce.errors import JobError
from minidoop.config import Configuration
from minidoop.fs import resolve

FILES, ARCHIVES = "mapreduce.job.cache.files", "mapreduce.job.cache.archives"


class SideFile(NamedTuple):
    uri: str
    link: str
    is_archive: bool


def side_files(conf: Configuration) -> list[SideFile]:
    """Check and return the job's side files."""
    by_link: dict[str, SideFile] = {}
    for setting in (FILES, ARCHIVES):
        for entry in conf.get_list(setting):
            for file in _matches(entry, setting == ARCHIVES, conf):
                if (other := by_link.setdefault(file.link, file)) != file:
                    raise JobError(f"Both {other.uri} and {file.uri} would be called {file.link}")
    return list(by_link.values())


def _matches(entry: str, is_archive: bool, conf: Configuration) -> list[SideFile]:
    fs, path = resolve(entry, conf)
    link = ""
    if "#" in posixpath.basename(path) and not fs.exists(path):
        path, _, link = path.rpartition("#")
    if link in (".", ".."):
        raise JobError(f"{entry}: a link cannot be called {link}")
    if not (found := [status] if (status := fs.find(path)) else fs.glob(path)):
        raise JobError(f"File {fs.qualify(path)} does not exist")
    return [SideFile(fs.qualify(match.path), link or match.name, is_archive) for match in found]


def copy_tree(
    source_uri: str, target_uri: str, conf: Configuration, replication: int | None = None
) -> None:
    source_fs, source = resolve(source_uri, conf)
    target_fs, target = resolve(target_uri, conf)
    top = source_fs.stat(source)
    for status in source_fs.tree(top):
        path = target + status.path.removeprefix(top.path)
        if status.is_dir:
            target_fs.makedirs(path)
            continue
        with (
            source_fs.reader(status.path) as file,
            target_fs.create(path, mode=0o700, replication=replication) as copy,
        ):
            shutil.copyfileobj(file, copy, 1 << 20)


def localize(files: list[SideFile], directory: str, conf: Configuration) -> None:
    """Put a copy of each file in the new local `directory`, under its link name."""
    os.makedirs(directory)
    for file in files:
        target = os.path.join(directory, file.link)
        if file.is_archive:
            from mapreduce.driver.archives import unpack

            fs, path = resolve(file.uri, conf)
            with fs.open(path, "rb") as archive:
                unpack(archive, file.uri, target, conf)
        else:
            copy_tree(file.uri, f"file:{target}", conf)
