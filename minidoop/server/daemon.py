"""Running a server: its socket, log and signals."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from typing import Any

import uvicorn
import uvloop
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from minidoop.config import Configuration, SettingError
from minidoop.config.home import Home
from minidoop.host import disk
from minidoop.host.directory_lock import DirectoryLock
from minidoop.protocol import tls
from minidoop.protocol.transport import server_url
from minidoop.server.web import Site

MAX_HEADER_BYTES = 1 << 20


def settle_in(conf: Configuration, name: str) -> None:
    """Drop the user name and token of whoever started this process, and open its log."""
    for variable in ("HADOOP_USER_NAME", "MINIDOOP_TOKEN"):
        os.environ.pop(variable, None)
    conf["minidoop.token"] = ""
    directory = Home(conf).logs_dir
    disk.make_private_directory(directory)
    rotated = RotatingFileHandler(
        f"{directory}/{name}.log",
        maxBytes=conf.get_size("hadoop.log.maxfilesize", minimum=1),
        backupCount=conf.get_int("hadoop.log.maxbackupindex", minimum=1),
        encoding="utf-8",
    )
    is_foreground = conf.get_bool("minidoop.log.to-stderr", True)
    logging.raiseExceptions = False  # on a full disk, a line is lost rather than a trace printed
    logging.basicConfig(
        level=logging.INFO,
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        handlers=[rotated, *([logging.StreamHandler()] if is_foreground else [])],
    )
    logging.getLogger("uvicorn").setLevel(logging.WARNING)


class _BoundedProtocol(HttpToolsProtocol):
    """Limits the size of a request's headers, which uvicorn does not."""

    _header_bytes: int | None = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._header_bytes is not None and not self.transport.is_closing():
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                self.send_400_response(f"The headers are larger than {MAX_HEADER_BYTES} bytes")

    def on_message_begin(self) -> None:
        self._header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()


def _check_exposure(conf: Configuration, address: str) -> None:
    if tls.is_loopback(address):
        return
    home = Home(conf)
    has_secret = conf.is_set("minidoop.secret.file") and home.secret()
    if not has_secret or os.stat(home.secret_file).st_mode & 0o077:
        raise SettingError(
            f"Listening on {address} needs authentication: set minidoop.secret.file to an "
            "owner-only file with the cluster's secret, as `minidoop provision` does, "
            "or listen on 127.0.0.1"
        )
    tls.check_privacy(conf, address)


class Listener:
    """A socket at the `host:port` of a setting. The two hosts default to the setting's."""

    def __init__(
        self,
        conf: Configuration,
        lock: DirectoryLock,
        setting: str,
        *,
        bind_host: str | None = None,
        advertised_host: str | None = None,
    ) -> None:
        host, _, port = conf[setting].strip().rpartition(":")
        if not (host and port.isdecimal() and int(port) < 65536):
            raise SettingError(f"Bad value '{conf[setting]}' for {setting}: expected host:port")
        bind_host = bind_host or host
        failure = f"Cannot listen on {bind_host}:{port}"
        try:
            address = socket.gethostbyname(bind_host)
            _check_exposure(conf, address)
            self._socket = self._bind(address, int(port), lock.last_url)
        except socket.gaierror as error:
            raise SettingError(f"{failure}: {error.strerror}; check {setting}") from None
        except OSError as error:
            remedy = f"choose another with `minidoop start --port` or {setting}"
            raise OSError(
                error.errno, f"{failure}: {os.strerror(error.errno or 0)}; {remedy}"
            ) from None
        # So that an upload whose sender's machine has gone does not wait for ever.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.host = advertised_host or (socket.gethostname() if host == "0.0.0.0" else host)
        self.url = server_url(conf, f"{self.host}:{self._socket.getsockname()[1]}")
        self._tls = tls.server_context(conf) if tls.is_on(conf) else None
        self._lock = lock

    @staticmethod
    def _bind(address: str, port: int, last_url: str | None) -> socket.socket:
        if not port and last_url:  # keep the address that clients already know
            with suppress(OSError):
                return socket.create_server((address, int(last_url.rpartition(":")[2])))
        return socket.create_server((address, port))

    def serve(self, site: Site, duties: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Serve until a signal comes, or until `duties` raises."""
        config = uvicorn.Config(
            site,
            http=_BoundedProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold tokens
            proxy_headers=False,  # X-Forwarded-For would choose whose socket is looked up
            server_header=False,
            timeout_keep_alive=300,
            timeout_graceful_shutdown=2,
        )
        config.load()
        config.ssl = self._tls
        server = uvicorn.Server(config)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again as it ends
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))

        async def run() -> None:
            background = asyncio.create_task(duties())
            background.add_done_callback(lambda _: setattr(server, "should_exit", True))
            self._lock.announce(self.url)
            await server.serve([self._socket])
            if background.done():
                background.result()

        logging.getLogger(__name__).info("Listening at %s", self.url)
        uvloop.run(run())
