"""How the paths in a job's history are shown. Only those of this cluster have a page here."""

import posixpath
from functools import cache
from itertools import takewhile

from minidoop.client.namenode import NamenodeClient
from minidoop.config import Configuration
from minidoop.filesystem import globs
from minidoop.host.paths import normalize, split_uri
from webui.rendering import url


class JobPaths:
    def __init__(self, conf: Configuration, user: str, *, uses_dfs: bool) -> None:
        self._user, self._uses_dfs = user, uses_dfs
        # A client gives all the addresses of one cluster the same name.
        self._cluster_at = cache(lambda authority: NamenodeClient(conf, authority).authority)

    def name(self, uri: str) -> str:
        """Leave out the address of this cluster, but not that of another."""
        return split_uri(uri).path if self._is_here(uri) else uri

    def link(self, uri: str, offset: int = 0) -> str:
        """Return the page of a file, or nothing if it is elsewhere."""
        if not self._is_here(uri):
            return ""
        path = posixpath.join("/user", self._user, split_uri(uri).path)
        return url("/files", path=normalize(path), offset=offset)

    def input_link(self, pattern: str) -> str:
        """Return the page of an input, or of the directory in which its glob begins."""
        names = takewhile(lambda name: not globs.has_wildcard(name), pattern.split("/"))
        return self.link(globs.unescape("".join(f"{name}/" for name in names)))

    def _is_here(self, uri: str) -> bool:
        scheme, authority, _ = split_uri(uri)
        if scheme in ("hdfs", "minidoop"):
            return self._cluster_at(authority) == self._cluster_at("")
        return not scheme and self._uses_dfs
