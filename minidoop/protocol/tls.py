"""Encryption between all parties. It is on wherever `minidoop.tls.ca-file` is set."""

import ipaddress
import ssl
from functools import cache

from minidoop.config import Configuration, SettingError


def is_on(conf: Configuration) -> bool:
    return bool(conf.get("minidoop.tls.ca-file"))


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_privacy(conf: Configuration, host: str) -> None:
    """Refuse to let secrets and data cross a network in the clear, unless that is allowed."""
    if not (is_on(conf) or is_loopback(host) or conf.get_bool("minidoop.security.private-network")):
        raise SettingError(
            f"Traffic at {host} would not be encrypted. Use the settings that `minidoop provision` "
            "makes, or set minidoop.security.private-network=true if the network is private"
        )


def client_context(conf: Configuration) -> ssl.SSLContext:
    return _trusting(conf.get("minidoop.tls.ca-file", ""))


def server_context(conf: Configuration) -> ssl.SSLContext:
    cert, key = (conf.get(f"minidoop.tls.{kind}-file", "") for kind in ("cert", "key"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.num_tickets = 0  # a client that polls for its answer would mistake a ticket for it
    try:
        context.load_cert_chain(cert, key)
    except OSError as error:
        names = f"minidoop.tls.cert-file '{cert}' and minidoop.tls.key-file '{key}'"
        raise SettingError(f"Cannot load {names}: {error.strerror}") from None
    return context


@cache
def _trusting(ca_file: str) -> ssl.SSLContext:
    """Trust the cluster's own authority, and no other."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        raise SettingError(
            f"Cannot load minidoop.tls.ca-file {ca_file}: {error.strerror}"
        ) from None
    return context
