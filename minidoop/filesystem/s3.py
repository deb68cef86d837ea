"""S3, through s3fs, which by itself neither makes nor removes a directory inside a bucket."""

import errno
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from minidoop.config import Configuration, SettingError
from minidoop.filesystem.base import FileSystem
from minidoop.filesystem.other_stores import OtherStore, connect
from minidoop.host.paths import PathLike

_ENCRYPTION = {"AES256": "AES256", "SSE-KMS": "aws:kms", "DSSE-KMS": "aws:kms:dsse"}


def file_system(scheme: str, authority: str, conf: Configuration) -> FileSystem:
    if not authority:
        raise ValueError(f"An {scheme} URI needs a bucket, as in {scheme}://bucket/path")
    return connect(S3Store, scheme, authority, json.dumps(_s3fs_options(conf, authority)))


def _s3fs_options(conf: Configuration, bucket: str) -> dict[str, Any]:
    """Translate S3A's properties. What they leave unset comes from fsspec's and AWS's settings."""

    def setting(name: str) -> str:
        for_bucket = f"fs.s3a.bucket.{bucket}.{name}"
        return for_bucket if for_bucket in conf else f"fs.s3a.{name}"

    def text(name: str) -> str | None:
        return conf.get(setting(name), "").strip() or None

    options: dict[str, Any] = {}
    if endpoint := text("endpoint"):
        scheme = "https" if conf.get_bool(setting("connection.ssl.enabled"), True) else "http"
        options["endpoint_url"] = endpoint if "://" in endpoint else f"{scheme}://{endpoint}"
    keys = {"key": text("access.key"), "secret": text("secret.key"), "token": text("session.token")}
    if any(keys.values()):
        options |= keys  # all three, so that none is mixed with another account's
    first_provider = (text("aws.credentials.provider") or "").partition(",")[0].strip()
    if first_provider.endswith("AnonymousAWSCredentialsProvider"):
        options["anon"] = True
    if region := text("endpoint.region"):
        options["config_kwargs"] = {"region_name": region}
    if conf.get_bool(setting("path.style.access"), False):
        options.setdefault("config_kwargs", {})["s3"] = {"addressing_style": "path"}
    if algorithm := text("encryption.algorithm") or text("server-side-encryption-algorithm"):
        if not (method := _ENCRYPTION.get(algorithm)):
            known = ", ".join(_ENCRYPTION)
            raise SettingError(f"S3A's encryption {algorithm} is not supported; use one of {known}")
        options["s3_additional_kwargs"] = extra = {"ServerSideEncryption": method}
        key = text("encryption.key") or text("server-side-encryption.key")
        if key and method != "AES256":
            extra["SSEKMSKeyId"] = key
    return options


def _marker(path: str) -> str:
    return f"{path[1:]}/"


class S3Store(OtherStore):
    """As in Hadoop's S3A and the S3 console, an empty object named `dir/` keeps a directory."""

    _needs_parents = False

    @property
    def identity(self) -> str:
        return f"s3://{self._bucket}"

    def native(self, path: PathLike) -> str:
        if "?versionId=" in (name := super().native(path)):
            raise OSError(errno.EINVAL, "s3fs would take this name for another object's", name)
        return name

    def _info(self, path: str) -> Any:
        if path == "/":  # older s3fs releases take an empty bucket for a missing one
            self.store.call_s3("head_bucket", Bucket=self._bucket)
            return {"type": "directory"}
        info = super()._info(path)
        # Some tools mark a directory with an empty object whose name has no slash.
        if info["type"] == "file" and not info["size"]:
            listing = {"Bucket": self._bucket, "Prefix": _marker(path), "MaxKeys": 1}
            with suppress(PermissionError):
                if self.store.call_s3("list_objects_v2", **listing).get("Contents"):
                    return {"type": "directory"}
        return info

    def _children(self, path: str) -> Iterator[tuple[str, Any]]:
        prefix = f"{self.native(path)}/"
        for info in self.store.ls(self.native(path), detail=True):
            is_marker = info["name"] == prefix and info["type"] == "file"
            if info["name"].startswith(prefix) and not is_marker:
                yield info["name"].removeprefix(prefix), info

    def _make_directory(self, path: str) -> None:
        # The path methods of older s3fs releases drop the slash.
        self.store.call_s3("put_object", Bucket=self._bucket, Key=_marker(path))

    def _remove_directory(self, path: str) -> None:
        self.store.call_s3("delete_object", Bucket=self._bucket, Key=_marker(path))
        with suppress(FileNotFoundError):
            info = super()._info(path)
            if info["type"] == "file" and not info["size"]:
                self.store.rm_file(self.native(path))
