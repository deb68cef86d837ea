"""Clients that start the local cluster on first use."""

import errno
import sys
from collections.abc import Mapping

from minidoop.client.filesystem import DistributedFileSystem
from minidoop.client.namenode import NamenodeClient
from minidoop.config import Configuration
from minidoop.config.configuration import default_uri
from minidoop.config.home import Home
from minidoop.host.directory_lock import lock_holder
from minidoop.host.paths import split_uri
from minidoop.protocol.errors import invalid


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
    return file_system(authority, conf, user=user)


def file_system(
    authority: str, conf: Configuration, *, user: str | None = None
) -> DistributedFileSystem:
    namenode = NamenodeClient(conf, authority, user=user, start=_start_if_missing)
    return DistributedFileSystem(namenode)


def _start_if_missing(namenode: NamenodeClient) -> None:
    conf, home = namenode.conf, Home(namenode.conf)
    if conf.get_bool("minidoop.autostart") and not lock_holder(home.namenode_dir).pid:
        from minidoop.cluster.control import Cluster

        # Not `conf`: a -D given to one command must not shape a lasting cluster.
        cluster = Cluster(Configuration.from_files(home.path))
        try:
            started = cluster.start()
        except OSError as error:
            # Callers would take, say, a missing directory here for a missing file of theirs.
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
            raise OSError(errno.EIO, f"No local cluster: {cause or error}") from None
        if started:
            message = f"Started a local cluster at {namenode.url()}; `minidoop stop` stops it."
            print(message, file=sys.stderr)
    # The job or connection that has these settings must not undo a later `minidoop stop`.
    conf["minidoop.autostart"] = False
