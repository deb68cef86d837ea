"""One file-system interface over the DFS, the local disk and other stores."""

from minidoop.fs.base import FileSystem
from minidoop.fs.schemes import resolve
from minidoop.fs.writer import FileWriter
from minidoop.protocol.status import BlockLocation, ContentSummary, FileStatus, LocatedFileStatus

__all__ = [
    "BlockLocation",
    "ContentSummary",
    "FileStatus",
    "FileSystem",
    "FileWriter",
    "LocatedFileStatus",
    "resolve",
]
