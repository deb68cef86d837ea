"""The client of the distributed file system."""

from collections.abc import Mapping

from minidoop.client.filesystem import DistributedFileSystem
from minidoop.client.namenode import NamenodeClient
from minidoop.config import Configuration
from minidoop.fs.paths import split_uri
from minidoop.fs.schemes import default_uri
from minidoop.protocol.errors import invalid


def file_system(
    scheme: str, authority: str, conf: Configuration, *, user: str | None = None
) -> DistributedFileSystem:
    return DistributedFileSystem(NamenodeClient(conf, authority, user=user), conf)


def connect(
    uri: str | None = None,
    *,
    user: str | None = None,
    token: str | None = None,
    settings: Mapping[str, object] | None = None,
) -> DistributedFileSystem:
    """Return the file system at `hdfs://host:port`; by default, the one that commands use.

    The local cluster starts on first use if it is not running.
    """
    conf = Configuration.load(settings)
    if token:
        conf["minidoop.token"] = token
    scheme, authority, _ = split_uri(uri) if uri else default_uri(conf)
    if scheme not in ("hdfs", "minidoop", "http"):
        named = uri or f"{conf['fs.defaultFS']}, which is fs.defaultFS"
        raise invalid(f"Cannot connect to {named}: expected hdfs://host:port")
    return file_system(scheme, authority, conf, user=user)
