"""From a URI to its file system."""

from collections.abc import Callable

from minidoop.config import Configuration
from minidoop.fs.base import FileSystem
from minidoop.fs.local import LocalFileSystem
from minidoop.host.paths import PathLike, Uri, split_uri

OPENERS: dict[str, Callable[[str, str, Configuration], FileSystem]] = {}
"""By scheme, what opens the file systems that lie above this package. `minidoop` fills it in."""


def default_uri(conf: Configuration) -> Uri:
    """Return `fs.defaultFS`, which old site files give as `local` or `host:port`."""
    default = split_uri(conf["fs.defaultFS"].strip())
    if default.scheme:
        return default
    return Uri("file", "", "") if default.path == "local" else Uri("hdfs", default.path, "")


def resolve(uri: PathLike, conf: Configuration) -> tuple[FileSystem, str]:
    """Return the file system of `uri`, and the path within it as it was written.

    A bare path belongs to `fs.defaultFS`. Connections are shared, so this is cheap to repeat.
    """
    scheme, authority, path = split_uri(uri)
    default = default_uri(conf)
    if not scheme or (scheme == default.scheme and not authority):
        path = path or ("/" if scheme else "")
        scheme, authority = default.scheme, default.authority
    if scheme == "file":
        return LocalFileSystem(), path
    if scheme in OPENERS:
        return OPENERS[scheme](scheme, authority, conf), path
    from minidoop.fs import other_stores, s3  # fsspec is slow to load

    store = s3 if scheme in ("s3", "s3a") else other_stores
    return store.file_system(scheme, authority, conf), path
