"""Running and formatting a namenode."""

import errno
import glob
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from minidoop.config import Configuration
from minidoop.config.home import Home, own_user
from minidoop.host.directory_lock import DirectoryLock
from minidoop.server import daemon
from minidoop.server.web import Site
from namenode.inspection import BACKUP_PREFIX
from namenode.namespace import store
from namenode.server import Namenode
from namenode.services import Services


def format_namespace(conf: Configuration, path: str) -> None:
    store.format_namespace(path, own_user(), conf["dfs.permissions.superusergroup"])


def serve(conf: Configuration, mount_pages: Callable[[Site, Services], None]) -> None:
    home = Home(conf)
    home.forget_stop()
    lock = DirectoryLock(home.namenode_dir)
    daemon.settle_in(conf, "namenode")
    bind_host = conf.get("dfs.namenode.http-bind-host")
    listener = daemon.Listener(conf, lock, "dfs.namenode.http-address", bind_host=bind_host)
    path = store.path_in(home.namenode_dir)
    if is_new := not os.path.exists(path):
        _check_nothing_was_lost(home, path)
        format_namespace(conf, path)
    for leftover in Path(home.namenode_dir).glob(f"{BACKUP_PREFIX}*"):
        shutil.rmtree(leftover)
    namenode = Namenode(conf, path, home.ensure_secret(), listener.host, is_new=is_new)
    mount_pages(namenode.site, namenode.services)
    try:
        listener.serve(namenode.site, namenode.run_duties)
    finally:
        namenode.state.db.close()


def _check_nothing_was_lost(home: Home, path: str) -> None:
    for directory in map(home.directory_of, home.datanode_names()):
        if next(glob.iglob("blocks/*/blk_*", root_dir=directory), None):
            raise OSError(
                errno.EIO,
                f"The namespace {path} is missing, but {directory} holds blocks. Nothing was "
                "deleted. Restore a backup with `hdfs namenode -restore FILE`, or remove "
                f"{home.path} to begin again.",
            )
