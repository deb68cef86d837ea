"""From a URI to its file system."""

from importlib import import_module

from minidoop.config import Configuration
from minidoop.fs.base import FileSystem
from minidoop.fs.local import LocalFileSystem
from minidoop.fs.paths import PathLike, Uri, split_uri

# Each module has `file_system(scheme, authority, conf)`. They load on first use, to keep start-up
# short. Other schemes go to fsspec.
_MODULES = {
    "hdfs": "minidoop.client",
    "minidoop": "minidoop.client",
    "s3": "minidoop.fs.s3",
    "s3a": "minidoop.fs.s3",
    "webhdfs": "minidoop.fs.webhdfs",
    "swebhdfs": "minidoop.fs.webhdfs",
}
_OTHER_STORES = "minidoop.fs.other_stores"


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
    module = import_module(_MODULES.get(scheme, _OTHER_STORES))
    return module.file_system(scheme, authority, conf), path
