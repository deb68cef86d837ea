"""The replicas in one directory.

A replica exists once its `.meta` file does, whose name holds the stamp. That file is renamed last,
after bytes and checksums are synced, so a crash never leaves a stamp without its bytes.
A new replica is built in `tmp/`; an append extends the old one in place.
"""

import errno
import logging
import os
import re
import shutil
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from datanode.replica_states import NEXT, ReplicaEvent, ReplicaState
from datanode.volume import Volume
from minidoop.protocol.checksums import CHUNK_SIZE, pack_crcs
from minidoop.protocol.membership import Replica
from minidoop.protocol.messages import Piece, Placement
from minidoop.protocol.replica_files import MAX_TRANSFER, block_folder, data_path, meta_path

_FILE_NAME = re.compile(r"blk_(\d+)(?:_(\d+)\.meta)?")

log = logging.getLogger(__name__)


class RefusedError(OSError):
    """A write that does not fit what is stored; unlike other errors, no fault of the disk."""

    def __init__(self, block_id: int, cause: str) -> None:
        super().__init__(errno.ESTALE, f"blk_{block_id} {cause}")


@dataclass(slots=True)
class _Incoming:
    """A replica being written. A restart forgets it, and its writer goes on without this node."""

    stamp: int
    length: int
    data: str
    meta: str
    state: ReplicaState
    cache: bool = True
    failure: OSError | None = None
    """The error of a background write, which is reported with the next piece."""


class ReplicaStore:
    """Safe to share between threads."""

    def __init__(self, directory: str, volume: Volume | None = None) -> None:
        self.directory = directory
        self.used = 0
        self._volume = volume or Volume()
        self._replicas: dict[int, Replica] = {}
        self._incoming: dict[int, _Incoming] = {}
        self._changed: set[int] = set()
        self._folders: set[str] = set()
        self._held: set[int] = set()
        self._mutex = threading.Condition()
        self._writers = ThreadPoolExecutor(thread_name_prefix="write")
        shutil.rmtree(f"{directory}/tmp", ignore_errors=True)
        for name in ("tmp", "blocks"):
            self._volume.make_directory(f"{directory}/{name}")
        self._volume.sync(directory)
        for folder in os.scandir(f"{directory}/blocks"):
            if folder.is_dir():
                self._load(folder.path)
        self._changed.clear()

    def __len__(self) -> int:
        return len(self._replicas)

    def get(self, block_id: int) -> Replica | None:
        return self._replicas.get(block_id)

    def state_of(self, block_id: int) -> ReplicaState:
        if incoming := self._incoming.get(block_id):
            return incoming.state
        return ReplicaState.FINALIZED if block_id in self._replicas else ReplicaState.ABSENT

    def writes_under_way(self) -> list[tuple[int, int]]:
        """Return the block and stamp of each."""
        return [(block_id, incoming.stamp) for block_id, incoming in self._incoming.copy().items()]

    def block_ids(self) -> list[int]:
        with self._mutex:
            return list(self._replicas)

    def take_changes(self) -> set[int]:
        with self._mutex:
            changed, self._changed = self._changed, set()
        return changed

    @contextmanager
    def holding(self, block_ids: Collection[int]) -> Iterator[None]:
        """Keep other threads from changing these blocks."""
        with self._mutex:
            self._mutex.wait_for(lambda: self._held.isdisjoint(block_ids))
            self._held.update(block_ids)
        try:
            yield
        finally:
            with self._mutex:
                self._held.difference_update(block_ids)
                self._mutex.notify_all()

    def write(self, pieces: Sequence[tuple[Piece, memoryview]], *, cache: bool = True) -> None:
        """Store pieces of different blocks. On return, those that end a block are durable.

        A piece may come twice: its sender cannot know how far a broken pipeline carried it.
        """
        with ExitStack() as hold:
            hold.enter_context(self.holding({piece.placement.block_id for piece, _ in pieces}))
            finished = {}
            for piece, data in pieces:
                if not (incoming := self._incoming_for(piece)):
                    continue
                event = ReplicaEvent.FINISH if piece.last else ReplicaEvent.WRITE
                incoming.cache = cache
                if piece.length == MAX_TRANSFER and len(pieces) == 1 and not piece.last:
                    # Only a last piece must be durable, so answer before this one is written.
                    self._writers.submit(self._put_later, incoming, piece, data, hold.pop_all())
                    return
                self._put(incoming, piece.offset, data, piece.crcs)
                if self._next(piece.placement.block_id, event) is ReplicaState.FINALIZED:
                    finished[piece.placement.block_id] = incoming
            self._finish(finished)

    def install(
        self,
        block_id: int,
        stamp: int,
        spans: Iterable[tuple[int, memoryview, list[int]]],
        newest_stamp: int,
    ) -> None:
        """Store a copy, given each span's offset, bytes and CRCs, in place of any older replica."""

        def check_not_newer() -> None:
            if self._latest_stamp(block_id) > newest_stamp:
                raise RefusedError(block_id, "has been written since this copy was ordered")

        check_not_newer()
        incoming = self._in_tmp(f"{block_id}_{os.urandom(4).hex()}", stamp)
        try:
            for offset, data, crcs in spans:
                self._put(incoming, offset, data, crcs)
            with self.holding([block_id]):
                check_not_newer()
                self._interrupt(block_id, ReplicaEvent.COPY)
                self._finish({block_id: incoming})
        finally:
            self._remove_temporary(incoming)

    def delete(self, block_id: int, newest_stamp: int) -> bool:
        """Delete a replica, or a write under way, unless it is newer than `newest_stamp`."""
        with self.holding([block_id]):
            if self._latest_stamp(block_id) > newest_stamp:
                return False
            self._interrupt(block_id, ReplicaEvent.DELETE)
        return True

    def check_present(self, block_id: int) -> Replica | None:
        """Return a replica, forgetting it instead if someone has removed its files."""
        with self.holding([block_id]):
            if replica := self.get(block_id):
                paths = data_path(self.directory, block_id), self._meta_of(replica)
                if not all(map(os.path.exists, paths)):
                    log.warning("The files of blk_%d are missing", block_id)
                    self._interrupt(block_id, ReplicaEvent.DELETE)
            return self.get(block_id)

    def trim(self, replica: Replica, length: int) -> None:
        """Cut off what a failed append left, unless the replica has changed since its report."""
        with self.holding([replica.block_id]):
            may_trim = (self.state_of(replica.block_id), ReplicaEvent.TRIM) in NEXT
            if may_trim and self.get(replica.block_id) == replica:
                self._cut(replica, length)

    def abandon(self, block_id: int, stamp: int) -> None:
        """Give up the write under way, if it is still the one with this stamp."""
        with self.holding([block_id]):
            if (incoming := self._incoming.get(block_id)) and incoming.stamp == stamp:
                self._interrupt(block_id, ReplicaEvent.ABANDON)
                if replica := self.get(block_id):
                    # Report its true length, as a restart would, so that a trim is ordered.
                    size = os.path.getsize(data_path(self.directory, block_id))
                    self._record(block_id, replica._replace(length=size))

    def probe(self) -> None:
        """Raise if the disk no longer takes writes."""
        for folder in ("tmp", "blocks"):
            path = f"{self.directory}/{folder}/probe"
            self._volume.write(path, 0, b"probe")
            self._volume.sync(path)
            self._volume.remove(path)

    def _load(self, folder: str) -> None:
        sizes: dict[int, int] = {}
        stamps: dict[int, list[int]] = {}
        for entry in os.scandir(folder):
            if match := _FILE_NAME.fullmatch(entry.name):
                if match[2]:
                    stamps.setdefault(int(match[1]), []).append(int(match[2]))
                else:
                    sizes[int(match[1])] = entry.stat().st_size
        for block_id, found in stamps.items():
            # After a crash there may be two .meta files. Trust only the lower stamp.
            found.sort(reverse=True)
            if block_id in sizes:
                self._record(block_id, Replica(block_id, found.pop(), sizes[block_id]))
            for stamp in found:
                self._volume.remove(meta_path(self.directory, block_id, stamp))
        for block_id in sizes.keys() - stamps.keys():
            self._volume.remove(data_path(self.directory, block_id))

    def _next(self, block_id: int, event: ReplicaEvent) -> ReplicaState:
        if ((state := self.state_of(block_id)), event) not in NEXT:
            raise RefusedError(block_id, f"is {state.name} here, which allows no {event.name}")
        return NEXT[state, event]

    def _interrupt(self, block_id: int, event: ReplicaEvent) -> None:
        """End any write under way, and remove the replica if that is where `event` leads."""
        after = self._next(block_id, event)
        if incoming := self._incoming.pop(block_id, None):
            self._remove_temporary(incoming)
        if after is ReplicaState.ABSENT:
            self._remove(block_id)

    def _latest_stamp(self, block_id: int) -> int:
        found = (self.get(block_id), self._incoming.get(block_id))
        return max([0, *(known.stamp for known in found if known)])

    def _meta_of(self, replica: Replica) -> str:
        return meta_path(self.directory, replica.block_id, replica.stamp)

    def _in_tmp(self, name: str, stamp: int) -> _Incoming:
        path = f"{self.directory}/tmp/{name}"
        return _Incoming(stamp, 0, path, f"{path}.meta", ReplicaState.WRITING)

    def _incoming_for(self, piece: Piece) -> _Incoming | None:
        """Return None if the block is already finished, with this piece in it."""
        block_id, stamp = piece.placement.block_id, piece.placement.stamp
        if self._latest_stamp(block_id) > stamp:
            raise RefusedError(block_id, "has been written by a later writer")
        if (replica := self.get(block_id)) and replica.stamp == stamp:
            if piece.offset + piece.length > replica.length:
                raise RefusedError(block_id, "is already finished")
            return None
        incoming = self._incoming.get(block_id)
        if not incoming or incoming.stamp != stamp:
            if piece.offset != piece.placement.base_length:
                raise RefusedError(block_id, "lacks the earlier part of this write")
            incoming = self._incoming[block_id] = self._begin(piece.placement, replica)
        if incoming.failure:
            raise incoming.failure
        if not piece.placement.base_length <= piece.offset <= incoming.length:
            raise RefusedError(block_id, f"cannot be written at offset {piece.offset}")
        return incoming

    def _begin(self, placement: Placement, replica: Replica | None) -> _Incoming:
        block_id, stamp, base_length = placement.block_id, placement.stamp, placement.base_length
        event = ReplicaEvent.APPEND if placement.base_stamp else ReplicaEvent.CREATE
        state = self._next(block_id, event)
        if state is ReplicaState.WRITING:
            return self._in_tmp(str(block_id), stamp)
        if not replica or replica.stamp < placement.base_stamp:
            raise RefusedError(block_id, "is not current here")
        self._cut(replica, base_length)
        path = data_path(self.directory, block_id)
        return _Incoming(stamp, base_length, path, self._meta_of(replica), state)

    def _cut(self, replica: Replica, length: int) -> None:
        sizes = {
            data_path(self.directory, replica.block_id): length,
            self._meta_of(replica): length // CHUNK_SIZE * 4,
        }
        if not all(os.path.exists(path) and os.path.getsize(path) >= sizes[path] for path in sizes):
            raise RefusedError(replica.block_id, "is missing or cut short here")
        for path, size in sizes.items():
            self._volume.truncate(path, size)
        self._record(replica.block_id, replica._replace(length=length))

    def _put(self, incoming: _Incoming, offset: int, data: memoryview, crcs: list[int]) -> None:
        if incoming.cache or len(data) < MAX_TRANSFER:
            self._volume.write(incoming.data, offset, data)
        else:
            self._volume.write_uncached(incoming.data, offset, data)
        self._volume.write(incoming.meta, offset // CHUNK_SIZE * 4, pack_crcs(crcs[:-1]))
        incoming.length = max(incoming.length, offset + len(data))

    def _put_later(
        self, incoming: _Incoming, piece: Piece, data: memoryview, hold: ExitStack
    ) -> None:
        with hold:
            try:
                self._put(incoming, piece.offset, data, piece.crcs)
            except OSError as error:
                incoming.failure = error

    def _finish(self, finished: dict[int, _Incoming]) -> None:
        for incoming in finished.values():
            self._volume.sync(incoming.data)
            self._volume.sync(incoming.meta)
        folders = {block_folder(self.directory, block_id) for block_id in finished}
        if new_folders := folders - self._folders:
            for folder in new_folders:
                self._volume.make_directory(folder)
            self._volume.sync(f"{self.directory}/blocks")
            self._folders |= new_folders
        for block_id, incoming in finished.items():
            if incoming.state is ReplicaState.WRITING:
                if self.get(block_id):  # or a crash could pair its old checksums with new bytes
                    self._remove(block_id)
                    self._volume.sync(block_folder(self.directory, block_id))
                self._volume.rename(incoming.data, data_path(self.directory, block_id))
            self._volume.rename(incoming.meta, meta_path(self.directory, block_id, incoming.stamp))
        try:
            for folder in folders:
                self._volume.sync(folder)
        finally:
            for block_id, incoming in finished.items():
                self._record(block_id, Replica(block_id, incoming.stamp, incoming.length))
                self._incoming.pop(block_id, None)

    def _remove_temporary(self, incoming: _Incoming) -> None:
        if incoming.state is ReplicaState.WRITING:
            self._volume.remove(incoming.data)
            self._volume.remove(incoming.meta)

    def _remove(self, block_id: int) -> None:
        if replica := self.get(block_id):
            self._volume.remove(self._meta_of(replica))
            self._volume.remove(data_path(self.directory, block_id))
            self._record(block_id, None)

    def _record(self, block_id: int, replica: Replica | None) -> None:
        with self._mutex:
            old = self._replicas.get(block_id)
            self.used += (replica.length if replica else 0) - (old.length if old else 0)
            if replica:
                self._replicas[block_id] = replica
            else:
                del self._replicas[block_id]
            self._changed.add(block_id)
