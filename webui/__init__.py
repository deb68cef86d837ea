"""The web UI. It is loaded by the first visit, so a namenode that gets none pays nothing."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import Response

if TYPE_CHECKING:
    from namenode.server import Namenode

PREFIXES = ("/", "/files", "/download", "/jobs", "/static/")


def mount_pages(namenode: "Namenode") -> None:
    async def handle(request: Request) -> Response:
        routing = await asyncio.to_thread(import_module, "webui.routing")
        response: Response = await routing.respond(namenode, request)
        return response

    for prefix in PREFIXES:  # pages identify their callers themselves, to let a browser sign in
        namenode.site.mount(prefix, handle, by_grant=True)
