"""Looking at the namespace, and changing names and attributes."""

import asyncio
import errno
from typing import NamedTuple

from minidoop.filesystem.base import os_error
from minidoop.host.paths import is_within
from minidoop.protocol.checksums import compose
from minidoop.protocol.errors import invalid
from minidoop.protocol.messages import (
    FIRST_WINDOW,
    LARGEST_WINDOW,
    Block,
    Entry,
    LocatedBlock,
    LocatedFile,
)
from minidoop.protocol.status import ContentSummary
from minidoop.server.access import Caller, check_name
from namenode.namespace import store
from namenode.namespace.file_states import FileEvent
from namenode.namespace.permissions import EXECUTE, READ, WRITE, denied
from namenode.namespace.tree import Inode, InodesInPath, summarize
from namenode.services.base import (
    DEFAULT_UMASK,
    MAX_INTEGER,
    Service,
    check_mode,
    check_range,
    rpc,
    rpc_change,
)
from namenode.state import State

_ACTIONS = {"r": READ, "w": WRITE, "x": EXECUTE, "-": 0}


class Listing(NamedTuple):
    entries: list[Entry]
    skipped: int
    """How many come before these."""
    previous: str
    next: str
    """The names at which the pages before and after this one start; empty if there is none."""


class Files(Service):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._page_size = state.conf.get_int("dfs.ls.limit", minimum=1)

    @rpc
    def stat(self, caller: Caller, path: str) -> Entry:
        resolved = self._permissions.walk(caller.user, path)
        return resolved.target.entry(resolved.path)

    @rpc
    def list_page(self, caller: Caller, path: str, after: str = "") -> tuple[list[Entry], bool]:
        """Return the entries whose names follow `after`, and whether there are more."""
        resolved = self._directory(caller, path)
        inodes = self._tree.children(resolved.target.id, after, self._page_size + 1)
        prefix = resolved.path.rstrip("/") + "/"
        page = [inode.entry(prefix + inode.name) for inode in inodes[: self._page_size]]
        return page, len(inodes) > len(page)

    def count_after(self, caller: Caller, path: str, after: str) -> int:
        """Return how many of a directory's names follow `after`."""
        return self._tree.count_after(self._directory(caller, path).target.id, after)

    def list_from(self, caller: Caller, path: str, start: str, count: int) -> Listing:
        """Return `count` entries, from the name `start` on."""
        resolved = self._directory(caller, path)
        directory, prefix = resolved.target, resolved.path.rstrip("/") + "/"
        earlier = self._tree.names_before(directory.id, start, count)
        after = earlier[0] if earlier else ""
        inodes = self._tree.children(directory.id, after, count + 1)
        skipped = directory.children - self._tree.count_after(directory.id, after) if after else 0
        entries = [inode.entry(prefix + inode.name) for inode in inodes[:count]]
        following = inodes[count].name if len(inodes) > count else ""
        return Listing(entries, skipped, earlier[-1] if earlier else "", following)

    @rpc
    def locate(
        self, caller: Caller, path: str, offset: int = 0, length: int | None = None
    ) -> LocatedFile:
        """Return a status, and the blocks that overlap a range. A directory has none."""
        resolved = self._readable(caller, path)
        check_range("offset", offset, 0)
        end = MAX_INTEGER if length is None else offset + check_range("length", length, 0)
        blocks = self._catalog.blocks_of(resolved.target.id, offset, min(end, MAX_INTEGER))
        located = [self._state.located(start, block, caller.host) for start, block in blocks]
        return LocatedFile(resolved.target.entry(resolved.path), located)

    @rpc
    def open(self, caller: Caller, path: str) -> LocatedFile:
        """Return a status, the first few blocks, and the last one, which `locate_more` needs."""
        resolved = self._readable(caller, path)
        file = resolved.target
        blocks = self._catalog.blocks_of(file.id, limit=FIRST_WINDOW)
        if len(blocks) == FIRST_WINDOW and sum(block.length for _, block in blocks) < file.length:
            blocks += self._catalog.blocks_of(file.id, file.length - 1)
        located = [self._state.located(start, block, caller.host) for start, block in blocks]
        return LocatedFile(file.entry(resolved.path), located)

    @rpc
    def locate_more(
        self, caller: Caller, last_id: int, last_offset: int, offset: int, count: int
    ) -> list[LocatedBlock]:
        """Return `count` blocks from `offset` on, of the file that was opened with this last block.

        Whatever changes a file's bytes removes its last block. So as long as that block exists,
        those before it are the ones that were opened, even after a rename or a concat.
        """
        resolved, start, _ = self._owner_of(caller, last_id)
        shift = start - check_range("offset", last_offset, 0, start)
        check_range("offset", offset, 0, MAX_INTEGER - shift)
        check_range("count", count, 1, LARGEST_WINDOW)
        blocks = self._catalog.blocks_of(resolved.target.id, offset + shift, start + 1, count)
        return [self._state.located(at - shift, block, caller.host) for at, block in blocks]

    def locate_block(self, caller: Caller, block_id: int) -> LocatedFile:
        """Return the file that has a block, and that block."""
        resolved, start, block = self._owner_of(caller, block_id)
        located = self._state.located(start, block, caller.host)
        return LocatedFile(resolved.target.entry(resolved.path), [located])

    @rpc
    def report_corrupt(self, caller: Caller, block: Block, grant: str, node_ids: list[str]) -> None:
        self._state.grants.check_read(grant, block.id, may_be_expired=True)
        if caller.proof == "token":
            self._manager.suspect(block.id, node_ids)
        else:
            self._manager.mark_corrupt(block.id, block.stamp, node_ids)

    @rpc
    async def checksum(self, caller: Caller, path: str) -> int:
        """Return the CRC32C of the whole file."""
        file = self._file(caller, path, READ).target
        parts = [(block.crc, block.length) for _, block in self._catalog.blocks_of(file.id)]
        return await asyncio.to_thread(compose, parts)

    @rpc
    async def summary(self, caller: Caller, path: str) -> ContentSummary:
        resolved = self._permissions.walk(caller.user, path)
        top = resolved.target
        if not top.children:
            return ContentSummary(
                top.is_dir, 1 - top.is_dir, top.length, top.length * top.replication
            )
        self._permissions.require_beneath(caller.user, resolved, READ | EXECUTE)

        def add_up() -> ContentSummary:
            with store.open_snapshot(self._db.path) as connection:
                return summarize(connection, top.id)

        return await asyncio.to_thread(add_up)

    @rpc
    def check_access(self, caller: Caller, path: str, action: str) -> None:
        """Refuse unless the caller may do all of `action`, some of the letters `rwx`."""
        if not set(action) <= _ACTIONS.keys():
            raise invalid(f"Invalid action {action[:20]!r}: expected some of rwx")
        resolved = self._permissions.walk(caller.user, path)
        bits = sum(_ACTIONS[letter] for letter in set(action))
        self._permissions.require(caller.user, resolved, resolved.target, bits)

    @rpc_change
    def mkdir(
        self,
        caller: Caller,
        path: str,
        parents: bool = False,
        exist_ok: bool = False,
        mode: int = 0o755,
        umask: int = DEFAULT_UMASK,
    ) -> None:
        resolved = self._permissions.walk(caller.user, path)
        if resolved.found:
            if exist_ok and resolved.found.is_dir:
                return
            raise os_error(errno.EEXIST, resolved.path)
        self._check_new_name(caller, resolved, parents)
        self._lifecycle.apply(self._tree.draft_at(resolved), FileEvent.CLAIM, resolved.path)
        parent = self._make_parents(caller, resolved, umask)
        self._tree.add(parent, resolved.names[-1], caller.user, check_mode(mode))

    @rpc_change
    def rename(self, caller: Caller, source: str, target: str, overwrite: bool = False) -> None:
        """Give `source` exactly the name `target`.

        A new file's writer follows. One that is overwriting `source` does not, as its close would
        destroy what was moved.
        """
        self._rename(caller, source, target, overwrite)

    def _rename(self, caller: Caller, source: str, target: str, overwrite: bool) -> None:
        old, new = (self._permissions.walk(caller.user, path) for path in (source, target))
        moved = self._named_by(old)[0]
        self._permissions.require_removal(caller.user, old, moved)
        self._permissions.require_unprotected(old)
        parent = new.parent
        self._permissions.require(caller.user, new, parent, WRITE)
        if new.found and not overwrite:
            raise os_error(errno.EEXIST, new.path)
        if old.path == new.path:
            return
        if is_within(new.path, old.path):
            raise invalid("Cannot move a directory beneath itself", old.path)
        self._lifecycle.apply(self._tree.draft_at(new), FileEvent.CLAIM, new.path)
        if replaced := new.found:
            self._permissions.require_removal(caller.user, new, replaced)
            if replaced.is_dir != moved.is_dir:
                raise os_error(errno.EISDIR if replaced.is_dir else errno.ENOTDIR, new.path)
            self._require_empty(replaced, new.path)
            if moved.draft:  # the file stays until the draft is closed
                self._lifecycle.apply(replaced, FileEvent.CLAIM, new.path)
                self._leases.allow_overwrite(moved.id)
            else:
                self._lifecycle.apply(replaced, FileEvent.REPLACE, new.path)
        self._lifecycle.apply(moved, FileEvent.RENAME, old.path)
        self._tree.move(moved, parent.id, new.names[-1])

    @rpc_change
    def delete(self, caller: Caller, path: str, recursive: bool = False) -> None:
        """Whoever is writing this file or, with `recursive`, one beneath it, loses their lease."""
        resolved = self._permissions.walk(caller.user, path)
        for inode in self._named_by(resolved):
            if not recursive:
                self._require_empty(inode, resolved.path)
            self._require_deletable(caller, resolved, inode)
            self._lifecycle.apply(inode, FileEvent.DELETE, resolved.path)

    @rpc_change
    def replace_directory(self, caller: Caller, source: str, target: str) -> None:
        """A recursive `delete` of `target` and a `rename`, as one change. The mode is kept."""
        new, old = (self._permissions.walk(caller.user, path) for path in (source, target))
        if not (new.target.is_dir and old.target.is_dir):
            raise os_error(errno.ENOTDIR, old.path if new.target.is_dir else new.path)
        if is_within(new.path, old.path):
            raise invalid("Cannot replace a directory with one that it holds", old.path)
        self._permissions.require_owner(caller.user, new)
        self._require_deletable(caller, old, old.target)
        self._lifecycle.apply(old.target, FileEvent.DELETE, old.path)
        self._rename(caller, source, target, overwrite=False)
        self._tree.update(new.target, mode=old.target.mode)

    @rpc
    def check_replaceable(self, caller: Caller, path: str) -> None:
        resolved = self._permissions.walk(caller.user, path)
        self._require_deletable(caller, resolved, resolved.target)

    @rpc_change
    def chmod(self, caller: Caller, path: str, mode: int) -> None:
        resolved = self._permissions.walk(caller.user, path)
        self._permissions.require_owner(caller.user, resolved)
        self._tree.update(resolved.target, mode=check_mode(mode))

    @rpc_change
    def chown(
        self, caller: Caller, path: str, owner: str | None = None, group: str | None = None
    ) -> None:
        user = caller.user
        resolved = self._permissions.walk(user, path)
        self._permissions.require_owner(user, resolved)
        if not self._permissions.is_exempt(user):
            if owner and owner != user:
                raise denied(
                    f"User {user} is not a super user (non-super user cannot change owner)."
                )
            if group and group not in self._permissions.groups_of(user):
                raise denied(f"User {user} does not belong to {group}")
        self._tree.update(
            resolved.target,
            owner=check_name(owner) if owner else resolved.target.owner,
            group_name=check_name(group) if group else resolved.target.group_name,
        )

    @rpc_change
    def set_times(
        self,
        caller: Caller,
        path: str,
        modified_ms: int | None = None,
        accessed_ms: int | None = None,
    ) -> None:
        resolved = self._permissions.walk(caller.user, path)
        self._permissions.require(caller.user, resolved, resolved.target, WRITE)
        for column, value in (("modified_ms", modified_ms), ("accessed_ms", accessed_ms)):
            if value is not None:
                self._tree.update(resolved.target, **{column: check_range("time", value, -(2**63))})

    @rpc_change
    def set_replication(self, caller: Caller, path: str, replication: int) -> None:
        file = self._file(caller, path, WRITE).target
        self._lifecycle.apply(file, FileEvent.SET_REPLICATION, path)
        self._tree.update(file, replication=self._check_replication(replication))
        self._db.after_commit(self._manager.healer.review_later, self._catalog.ids_of(file.id))

    def _named_by(self, resolved: InodesInPath) -> list[Inode]:
        """Return the inodes at a path: the visible one, then any draft. Raise if there are none."""
        return [*filter(None, (resolved.found, self._tree.draft_at(resolved)))] or [resolved.target]

    def _require_deletable(self, caller: Caller, resolved: InodesInPath, inode: Inode) -> None:
        self._permissions.require_removal(caller.user, resolved, inode)
        if inode.is_dir:
            self._permissions.require_unprotected(resolved)
            self._permissions.require_beneath(caller.user, resolved, READ | WRITE | EXECUTE)

    def _require_empty(self, inode: Inode, path: str) -> None:
        """A file being written counts as an entry, though it is hidden, unless its writer died."""
        if inode.children:
            raise os_error(errno.ENOTEMPTY, path)
        try:
            for draft in self._tree.drafts_in(inode) if inode.is_dir else ():
                self._lifecycle.apply(draft, FileEvent.CLAIM, path)
        except OSError:
            raise os_error(errno.ENOTEMPTY, path) from None

    def _directory(self, caller: Caller, path: str) -> InodesInPath:
        resolved = self._permissions.walk(caller.user, path)
        if not resolved.target.is_dir:
            raise os_error(errno.ENOTDIR, resolved.path)
        self._permissions.require(caller.user, resolved, resolved.target, READ | EXECUTE)
        return resolved

    def _readable(self, caller: Caller, path: str) -> InodesInPath:
        resolved = self._permissions.walk(caller.user, path)
        if not resolved.target.is_dir:
            self._permissions.require(caller.user, resolved, resolved.target, READ)
        return resolved
