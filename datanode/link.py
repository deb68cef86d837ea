"""A datanode's calls to the namenode."""

import errno
from typing import TypeVar

import httpcore  # noqa: F401  httpx would import it later, after the launcher has forked
import httpx
import msgspec

from minidoop.client.namenode import NamenodeClient
from minidoop.protocol import tls
from minidoop.protocol.errors import error_in_reply
from minidoop.protocol.messages import RPC_PREFIX

T = TypeVar("T")

REPORT_PAGE = 5000
"""The most blocks that one call is about, so that the namenode is never busy with it for long."""


class NamenodeLink:
    """Calls are not retried: after a failure, the datanode registers again."""

    def __init__(self, client: NamenodeClient) -> None:
        self.client = client
        self._http = httpx.Client(
            verify=tls.client_context(client.conf), trust_env=False, timeout=60
        )

    def call(self, method: str, reply_type: type[T], *arguments: object) -> T:
        url = self.client.url()
        try:
            response = self._http.post(
                f"{url}{RPC_PREFIX}members.{method}",
                content=msgspec.json.encode(arguments),
                headers=self.client.headers(),
            )
        except httpx.HTTPError as error:
            raise OSError(errno.EHOSTUNREACH, f"{url} does not answer: {error}") from None
        if response.status_code != 200:
            raise error_in_reply(url, response.status_code, response.content)
        return msgspec.json.decode(response.content, type=reply_type)
