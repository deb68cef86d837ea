"""A file open for writing. Nothing that it writes shows until it is closed."""

import errno
from contextlib import closing

from minidoop.client import leases
from minidoop.client.blocks import BlockSource, spans
from minidoop.client.namenode import NamenodeClient
from minidoop.client.upload import OpenBlock, Part, Uploader
from minidoop.filesystem.writer import FileWriter
from minidoop.protocol.checksums import CHUNK_SIZE
from minidoop.protocol.errors import about
from minidoop.protocol.messages import Lease, WrittenBlock
from minidoop.protocol.pipeline import MAX_PIECES
from minidoop.protocol.replica_files import MAX_TRANSFER


class Writer(FileWriter):
    mode = "wb"

    def __init__(self, namenode: NamenodeClient, path: str, lease: Lease) -> None:
        self._namenode = namenode
        self._lease = lease
        self.renew_s = lease.renew_s
        self._uploader = Uploader(namenode)
        self._batch_size = min(MAX_TRANSFER, lease.block_size * (MAX_PIECES - 2))
        self._buffer = bytearray()
        self._blocks: list[OpenBlock] = []
        self._reported: set[OpenBlock] = set()
        self._unfinished: OpenBlock | None = None
        self._room = lease.blocks_left * lease.block_size
        if lease.extended:
            self._room += lease.block_size - lease.extended.length
        leases.hold(namenode, lease)
        super().__init__(path, lease.length)

    def rewrite_last_block(self, file_length: int) -> None:
        """Write again what a truncation keeps of the block that it cuts."""
        if not (last := self._lease.last):
            return
        kept = file_length - last.offset
        with closing(BlockSource(self._namenode)) as source:
            for offset, span in spans(min(kept + -kept % CHUNK_SIZE, last.block.length)):
                source.read(last, offset, span)
                self.write(span[: kept - offset])

    def set_stalled(self, stalled: bool) -> None:
        """A stalled writer keeps its work, but only until another writer wants the file."""
        if not self.closed:
            leases.hold(self._namenode, self._lease, stalled=stalled)

    def _write(self, data: memoryview) -> None:
        self._room -= len(data)
        if self._room < 0:
            message = (
                "The file would pass dfs.namenode.fs-limits.max-blocks-per-file; "
                f"use a dfs.blocksize above {self._lease.block_size}"
            )
            raise OSError(errno.EFBIG, message, self.name)
        while data:
            wanted = self._batch_size - len(self._buffer)
            taken, data = data[:wanted], data[wanted:]
            if len(taken) == self._batch_size:
                self._send(taken, is_end=False)
            else:
                self._buffer += taken
                if len(taken) == wanted:
                    self._send(memoryview(self._buffer), is_end=False)
                    self._buffer = bytearray()

    def _send(self, data: memoryview, *, is_end: bool) -> None:
        parts = self._confirmation() if is_end else []
        while data or (is_end and self._unfinished):
            block = self._unfinished or self._next_block()
            room = self._lease.block_size - block.length
            last = is_end or len(data) >= room
            parts.append(Part(block, data[:room], last))
            data = data[room:]
            self._unfinished = None if last else block
        try:
            self._uploader.send(parts)
            if not is_end:
                self._report([part.block for part in parts if part.last and not part.block.base])
        except OSError as error:
            raise about(self.name, error) from None

    def _confirmation(self) -> list[Part]:
        """Resend the end of the block that an append filled, to see which nodes still have it.

        The close makes other replicas of that block outdated, even those copied meanwhile.
        """
        first = self._blocks[0] if self._blocks else None
        if first and first.base and first is not self._unfinished:
            return [Part(first, memoryview(b""), last=True)]
        return []

    def _report(self, finished: list[OpenBlock]) -> None:
        if finished:
            written = [block.written() for block in finished]
            self._namenode.call("writes.finish_blocks", self._lease.id, written)
            self._reported.update(finished)

    def _next_block(self) -> OpenBlock:
        block = OpenBlock(self._lease, None if self._blocks else self._lease.extended)
        self._blocks.append(block)
        return block

    def _commit(self) -> None:
        self._send(memoryview(self._buffer), is_end=True)
        self._buffer = bytearray()
        self._uploader.close()
        written = [
            WrittenBlock(block.written().block, []) if block in self._reported else block.written()
            for block in self._blocks
        ]
        try:
            self._namenode.call("writes.complete", self._lease.id, written)
        except OSError as error:
            raise about(self.name, error) from None
        leases.release(self._namenode, self._lease)

    def _discard(self) -> None:
        leases.abandon(self._namenode, [self._lease])
        self._uploader.close()
        for block in self._blocks:
            block.drop_spool()
