"""The properties in a `*-site.xml` file, and in those that it includes."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from minidoop.config.errors import SettingError

_MAX_INCLUDES = 200


class Property(NamedTuple):
    name: str
    value: str | None
    is_final: bool


def read_properties(path: str, conf_directory: str | None) -> list[Property]:
    root = _parse(path)
    if _tag(root) != "configuration":
        raise SettingError(f"{path} starts with <{_tag(root)}>; expected <configuration>")
    directories = [*filter(None, [conf_directory]), os.path.dirname(path)]
    try:
        return list(_Reader(directories).properties([root], [path]))
    except RecursionError:
        raise SettingError(f"{path} is nested too deeply") from None


class _Reader:
    def __init__(self, directories: Sequence[str]) -> None:
        self._directories = directories
        self._includes = 0

    def properties(self, elements: Iterable[Element], files: list[str]) -> Iterator[Property]:
        """`files` leads from the first file, through its includes, to that of `elements`."""
        for element in elements:
            match _tag(element):
                case "property":
                    yield from _property(element, files[-1])
                case "include":
                    yield from self._included(element, files)
                case "name" | "value" as tag:
                    raise SettingError(
                        f"{files[-1]} has <{tag}>{element.text or ''}</{tag}> outside a <property>"
                    )
                case _:
                    yield from self.properties(element, files)

    def _included(self, include: Element, files: list[str]) -> Iterator[Property]:
        if not (href := include.get("href")):
            raise SettingError(f"{files[-1]} has an include with no href")
        if not (path := self._find(href, files[-1])):
            if not (fallbacks := [child for child in include if _tag(child) == "fallback"]):
                raise SettingError(f"{files[-1]} includes {href}, which does not exist")
            return self.properties(fallbacks, files)
        if any(os.path.samefile(path, outer) for outer in files):
            raise SettingError(f"{path} includes itself: {' -> '.join([*files, path])}")
        self._includes += 1
        if self._includes > _MAX_INCLUDES:
            raise SettingError(f"{files[0]} includes more than {_MAX_INCLUDES} files")
        return self.properties([_parse(path)], [*files, path])

    def _find(self, href: str, includer: str) -> str | None:
        """Look where Hadoop does, and then, as other XML tools do, beside the including file."""
        uri = urlsplit(href)
        if uri.scheme == "file" and uri.netloc in ("", "localhost"):
            href = unquote(uri.path)
        elif uri.scheme:
            raise SettingError(f"{includer} includes {href}, but only local files can be included")
        for directory in (*self._directories, os.path.dirname(includer)):
            if os.path.exists(path := os.path.join(directory, href)):
                return path
        return None


def _property(element: Element, path: str) -> Iterator[Property]:
    names = [child.text or "" for child in element if _tag(child) == "name"]
    if len(names) > 1:
        raise SettingError(f"{path} has {' and '.join(names)} in one <property>; give each its own")
    for child in element:
        if _tag(child) in ("property", "include"):
            raise SettingError(f"{path} has <{_tag(child)}> inside a <property>")
    # As in Hadoop, an empty element is ignored, but an empty attribute is a value.
    fields = element.attrib | {_tag(child): child.text for child in element if child.text}
    if name := fields.get("name", "").strip():
        yield Property(name, fields.get("value"), fields.get("final") == "true")


def _tag(element: Element) -> str:
    """Return the tag without its XML namespace, which Hadoop ignores."""
    return element.tag.rpartition("}")[2]


def _parse(path: str) -> Element:
    try:
        with open(path, "rb") as file:
            return ElementTree.fromstring(_decode(file.read()))
    except OSError as error:
        raise SettingError(f"Cannot read settings from {path}: {error.strerror}") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SettingError(f"{path} is not valid XML: {error}") from None


def _decode(data: bytes) -> str:
    """Decode as the declaration or byte order mark says: expat itself cannot read GBK."""
    declared = re.match(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""", data)
    return data.decode(declared[1].decode() if declared else json.detect_encoding(data))
