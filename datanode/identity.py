"""The `VERSION` file: which node a directory is, and which cluster its blocks belong to."""

import errno
import os

from minidoop.host import disk

FORMAT_VERSION = 1


class ClusterMismatchError(OSError):
    """The namenode's namespace is not the one that this directory's blocks belong to."""


class Identity:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._path = f"{directory}/VERSION"
        record = disk.read_record(self._path, FORMAT_VERSION) or {}
        if not record and os.path.exists(f"{directory}/blocks"):
            raise OSError(
                errno.EIO,
                f"{self._path} is missing, so nobody can tell whose blocks lie beside it. "
                "Nothing was deleted. Restore it, or start this datanode on an empty directory.",
            )
        self.node_id: str = record.get("node_id") or os.urandom(8).hex()
        self.cluster_id: str | None = record.get("cluster_id")
        if not record:
            self._save()

    def join(self, cluster_id: str, namenode_url: str, *, has_blocks: bool) -> None:
        if cluster_id == self.cluster_id:
            return
        if has_blocks:
            raise ClusterMismatchError(
                errno.EXDEV,
                f"{self._directory} holds blocks of cluster {self.cluster_id}, but the namenode at "
                f"{namenode_url} serves cluster {cluster_id}; it may have been reformatted. "
                "Nothing was deleted. Restore the namenode's directory, or start this datanode "
                "on an empty one.",
            )
        self.cluster_id = cluster_id
        self._save()

    def _save(self) -> None:
        fields = {"node_id": self.node_id, "cluster_id": self.cluster_id}
        disk.write_record(self._path, FORMAT_VERSION, **fields)
