"""The operations that change the namespace or its tokens."""

from __future__ import annotations

import asyncio
import errno
import posixpath
from contextlib import suppress
from typing import TYPE_CHECKING

from minidoop.server.access import Caller
from minidoop.server.webhdfs import Call
from namenode.namespace.tree import split_path
from namenode.webhdfs.model import Json
from namenode.webhdfs.operation import operation

if TYPE_CHECKING:
    from namenode.server import Namenode

_MISSING = (FileNotFoundError, NotADirectoryError)
# What a plain RENAME answers with `false`.
_RENAME_REFUSALS = (errno.ENOENT, errno.ENOTDIR, errno.EEXIST, errno.EINVAL)


@operation("PUT", "MKDIRS")
async def mkdirs(namenode: Namenode, caller: Caller, call: Call) -> Json:
    mode = call.permission(0o755)
    await namenode.files.mkdir(caller, call.path, parents=True, exist_ok=True, mode=mode)
    return {"boolean": True}


@operation("PUT", "RENAME")
async def rename(namenode: Namenode, caller: Caller, call: Call) -> Json | None:
    """With `renameoptions` it is exact and refusals are errors; without, it works as `mv -n`."""
    files, target = namenode.files, call.required("destination")
    source_names = split_path(call.path)
    split_path(target)
    option = "(NONE|OVERWRITE|TO_TRASH)"
    expected = "NONE or OVERWRITE"
    if options := call.matching("renameoptions", f"(?i){option}(,{option})*", expected):
        await files.rename(caller, call.path, target, "OVERWRITE" in options.upper())
        return None
    with suppress(*_MISSING):
        if files.stat(caller, target).is_dir:
            target = posixpath.join(target, *source_names[-1:])
    try:
        await files.rename(caller, call.path, target, overwrite=split_path(target) == source_names)
    except OSError as error:
        if error.errno not in _RENAME_REFUSALS:
            raise
        return {"boolean": False}
    return {"boolean": True}


@operation("DELETE", "DELETE")
async def delete(namenode: Namenode, caller: Caller, call: Call) -> Json:
    recursive = call.flag("recursive")
    if recursive and not split_path(call.path):
        return {"boolean": False}
    try:
        await namenode.files.delete(caller, call.path, recursive)
    except _MISSING:
        return {"boolean": False}
    return {"boolean": True}


@operation("POST", "CONCAT")
async def concat(namenode: Namenode, caller: Caller, call: Call) -> None:
    await namenode.writes.concat(caller, call.path, call.required("sources").split(","))


@operation("POST", "TRUNCATE")
async def truncate(namenode: Namenode, caller: Caller, call: Call) -> Json:
    """`true` tells the client that no recovery is under way, which here is always so."""
    call.required("newlength")
    length = call.number("newlength") or 0
    split_path(call.path)
    await asyncio.to_thread(namenode.file_system(caller.user).truncate, call.path, length)
    return {"boolean": True}


@operation("PUT", "SETPERMISSION")
async def set_permission(namenode: Namenode, caller: Caller, call: Call) -> None:
    await namenode.files.chmod(caller, call.path, call.permission(0o755))


@operation("PUT", "SETOWNER")
async def set_owner(namenode: Namenode, caller: Caller, call: Call) -> None:
    owner, group = call.text("owner"), call.text("group")
    await namenode.files.chown(caller, call.path, owner if group else call.required("owner"), group)


@operation("PUT", "SETREPLICATION")
async def set_replication(namenode: Namenode, caller: Caller, call: Call) -> Json:
    replication = call.number("replication", 1) or namenode.conf.get_int("dfs.replication")
    try:
        await namenode.files.set_replication(caller, call.path, replication)
    except (*_MISSING, IsADirectoryError):
        return {"boolean": False}
    return {"boolean": True}


@operation("PUT", "SETTIMES")
async def set_times(namenode: Namenode, caller: Caller, call: Call) -> None:
    times = (call.number(name, -1) for name in ("modificationtime", "accesstime"))
    modified_ms, accessed_ms = (None if time_ms == -1 else time_ms for time_ms in times)
    await namenode.files.set_times(caller, call.path, modified_ms, accessed_ms)


@operation("GET", "GETDELEGATIONTOKEN")
async def get_delegation_token(namenode: Namenode, caller: Caller, call: Call) -> Json:
    return {"Token": {"urlString": await namenode.tokens.issue(caller, call.text("renewer") or "")}}


@operation("PUT", "RENEWDELEGATIONTOKEN")
async def renew_delegation_token(namenode: Namenode, caller: Caller, call: Call) -> Json:
    return {"long": await namenode.tokens.renew(caller, call.required("token"))}


@operation("PUT", "CANCELDELEGATIONTOKEN")
async def cancel_delegation_token(namenode: Namenode, caller: Caller, call: Call) -> None:
    await namenode.tokens.cancel(caller, call.required("token"))
