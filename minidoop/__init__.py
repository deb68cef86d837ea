"""Hadoop's storage in Python. `connect()` gives the file system.

Every command loads this module, so whatever a command may not need is imported on first use.
"""

from typing import TYPE_CHECKING

from minidoop.config import Configuration
from minidoop.fs import FileSystem, schemes
from minidoop.host.version import __version__ as __version__

__all__ = ["LocalCluster", "connect"]

if TYPE_CHECKING:
    from minidoop.cluster.autostart import connect
    from minidoop.cluster.throwaway import LocalCluster
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'minidoop' has no attribute {name!r}")
        if name == "connect":
            from minidoop.cluster.autostart import connect as export
        else:
            from minidoop.cluster.throwaway import LocalCluster as export
        return export


def _open_hdfs(scheme: str, authority: str, conf: Configuration) -> FileSystem:
    from minidoop.cluster.autostart import file_system

    return file_system(authority, conf)


def _open_webhdfs(scheme: str, authority: str, conf: Configuration) -> FileSystem:
    from minidoop.client.webhdfs.filesystem import WebHdfsFileSystem

    return WebHdfsFileSystem(scheme, authority, conf)


schemes.OPENERS.update(
    hdfs=_open_hdfs, minidoop=_open_hdfs, webhdfs=_open_webhdfs, swebhdfs=_open_webhdfs
)
