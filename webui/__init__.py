"""The web UI. The first visit loads it, so a namenode that gets none pays nothing."""

import asyncio

from starlette.requests import Request
from starlette.types import ASGIApp

from minidoop.server.web import Handler, Site
from namenode.services import Services


def mount_pages(site: Site, services: Services) -> None:
    def load() -> Handler:
        from webui.routing import admit

        return lambda request: admit(services, site.access, request)

    async def handle(request: Request) -> ASGIApp:
        return await (await asyncio.to_thread(load))(request)  # heartbeats must not wait for it

    # Pages identify their callers themselves, to let a browser sign in.
    site.mount("/", handle, by_grant=True)
