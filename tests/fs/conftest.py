import logging
import os
import threading
import uuid

import fsspec
import pytest

from minidoop.filesystem.local import LocalFileSystem
from tests.fs.httpfs import HttpFs


@pytest.fixture
def httpfs(tmp_path):
    """A gateway to the new directory `tmp_path / "served"`."""
    (tmp_path / "served").mkdir()
    with HttpFs(LocalFileSystem(), f"{tmp_path}/served") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def _s3_client():
    """Serve S3 on loopback, and keep every client from real credentials and other hosts."""
    import botocore.session
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        patch.setenv("FSSPEC_S3_ENDPOINT_URL", endpoint)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
        yield botocore.session.get_session().create_client("s3", endpoint_url=endpoint)
        server.stop()


class Bucket:
    """A new bucket, as other tools than ours see it."""

    def __init__(self, client):
        self.client, self.name = client, uuid.uuid4().hex
        self.uri = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, *keys, data=b"x\n"):
        for key in keys:
            self.client.put_object(Bucket=self.name, Key=key, Body=b"" if key[-1] == "/" else data)

    def objects(self):
        listing = self.client.list_objects_v2(Bucket=self.name)
        return [each["Key"] for each in listing.get("Contents", [])]


@pytest.fixture
def s3(_s3_client):
    return Bucket(_s3_client)
