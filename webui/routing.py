"""From a request to its page: who asks, for which page, and what a browser may do with it."""

import base64
import errno
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import FileResponse, Response

from mapreduce.history import JOB_ID
from minidoop.protocol.errors import encode_error
from minidoop.server.access import Caller
from webui import cluster, files, jobs
from webui.rendering import Visit, render

if TYPE_CHECKING:
    from namenode.server import Namenode

_STATIC = {f"/static/{path.name}": path for path in (Path(__file__).parent / "static").iterdir()}
_PAGES: dict[str, Callable[..., Awaitable[Response]]] = {
    "/": cluster.overview,
    "/files/?": files.browse,
    "/download": files.download,
    "/jobs/?": jobs.listing,
    f"/jobs/({JOB_ID.pattern})/?": jobs.job,
    rf"/jobs/({JOB_ID.pattern})/logs/(attempt_\w+)": jobs.log,
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_TITLES = {401: "Sign in", 404: "Not found"}


async def respond(namenode: "Namenode", request: Request) -> Response:
    if static := _STATIC.get(request.scope["path"]):
        return FileResponse(static, headers=_HEADERS)
    user = ""
    try:
        caller = _identify(namenode, request)
        user = caller.user
        response = await _route(Visit(namenode, caller, request.scope))
    except OSError as error:
        response = await _error_page(error, user)
    response.headers.update(_HEADERS | {"Cache-Control": "no-store"})
    return response


def _identify(namenode: "Namenode", request: Request) -> Caller:
    """Take a token as the password of HTTP's own sign-in, and never from the URL.

    A cookie would also be sent to whoever listens on another port of this host.
    """
    headers = dict(request.scope["headers"])
    scheme, _, encoded = headers.get(b"authorization", b"").partition(b" ")
    if scheme == b"Basic":
        try:
            token = base64.b64decode(encoded).partition(b":")[2]
        except ValueError:
            raise PermissionError(errno.EPERM, "The Authorization header is not Base64") from None
        headers[b"authorization"] = b"Bearer " + token.strip()
    return namenode.site.access.identify(request.scope, headers, {})


async def _route(visit: Visit) -> Response:
    if visit.scope["method"] not in ("GET", "HEAD"):
        return Response(status_code=405, headers={"Allow": "GET, HEAD"})
    for pattern, page in _PAGES.items():
        if match := re.fullmatch(pattern, visit.scope["path"]):
            return await page(visit, *match.groups())
    raise FileNotFoundError(errno.ENOENT, "There is no such page")


async def _error_page(error: OSError, user: str) -> Response:
    status, body = encode_error(error)
    title = "Permission denied" if error.errno == errno.EACCES else _TITLES.get(status)
    response = await render(
        "sign_in.html" if status == 401 else "error.html",
        status,
        user=user,
        title=title or "This cannot be shown",
        message=body["RemoteException"]["message"],
    )
    if status == 401:
        response.headers["WWW-Authenticate"] = 'Basic realm="minidoop: the password is your token"'
    return response
