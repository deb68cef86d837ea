"""Passing pieces of blocks down a line of datanodes, for writers and datanodes alike.

A request's body is the length of its header in four bytes, the header in JSON (the nodes still to
visit, and the pieces), then each piece's bytes.
"""

import json
from collections.abc import Sequence
from http.client import HTTPConnection

from minidoop.protocol.messages import Piece, Receipt
from minidoop.protocol.transport import Bytes, Transport

PIPELINE_PATH = "/pipeline/v1"
MAX_PIECES = 512


class Delivery:
    """Sends at once, so that the caller can do its own writing before it asks for `receipts`."""

    def __init__(
        self, transport: Transport, urls: Sequence[str], pieces: list[Piece], data: Sequence[Bytes]
    ) -> None:
        self._transport = transport
        self._urls = list(urls)
        self._pieces = pieces
        self._data = data if len(data) == 1 else [b"".join(data)]
        self._failures: list[Receipt] = []
        self._connection = self._send()

    def receipts(self) -> list[Receipt]:
        """Return a receipt for every node. A node that fails is skipped."""
        while self._connection:
            try:
                with self._transport.reply(self._urls[0], self._connection) as response:
                    return self._failures + [Receipt(*fields) for fields in json.load(response)]
            except OSError as error:
                self._skip_node(error)
                self._connection = self._send()
        return self._failures

    def _send(self) -> HTTPConnection | None:
        while self._urls:
            header = json.dumps([self._urls[1:], self._pieces]).encode()
            body = [len(header).to_bytes(4, "big") + header, *self._data]
            try:
                return self._transport.send(self._urls[0], "PUT", PIPELINE_PATH, body)
            except OSError as error:
                self._skip_node(error)
        return None

    def _skip_node(self, error: OSError) -> None:
        self._failures.append(Receipt(self._urls.pop(0), "", error.strerror or str(error)))
