"""S3A's properties choose the store and the keys."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import fsspec
import pytest

from mapreduce import Job
from minidoop.config import Configuration
from minidoop.fs import resolve


class Refusal(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.credentials.append(
            (self.headers["Authorization"], self.headers["X-Amz-Security-Token"])
        )
        self.send_error(403)

    do_GET = do_PUT = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def other():
    """A second store, which notes each request's credentials and refuses it."""
    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        server.credentials, server.authority = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def credentials_sent(other, uri, settings):
    with pytest.raises(PermissionError):
        resolve(uri, Configuration(settings))[0].stat("/")
    return other.credentials[-1]


@pytest.mark.parametrize("scheme", ["s3", "s3a"])
@pytest.mark.parametrize("prefix", ["fs.s3a", "fs.s3a.bucket.{}"])
def test_the_settings_win_over_the_environment(scheme, prefix, s3, other):
    uri = f"{scheme}://{s3.name}"
    given = {
        "endpoint": other.authority,
        "connection.ssl.enabled": False,
        "path.style.access": True,
        "endpoint.region": "eu-west-3",
        "access.key": "ours",
        "secret.key": "dummy",
        "session.token": "for-today",
    }
    settings = {"fs.s3a.access.key": "general"}
    settings |= {f"{prefix.format(s3.name)}.{name}": value for name, value in given.items()}
    signature, token = credentials_sent(other, uri, settings)
    assert "Credential=ours/" in signature and "/eu-west-3/" in signature
    assert token == "for-today"
    assert resolve(uri, Configuration())[0].isdir("/")


def test_encryption_is_applied_or_refused(s3):
    settings = {"fs.s3a.encryption.algorithm": "SSE-KMS", "fs.s3a.encryption.key": "ours"}
    fs, path = resolve(f"{s3.uri}/secret", Configuration(settings))
    fs.write_bytes(path, b"x")
    stored = fs.store.call_s3("head_object", Bucket=s3.name, Key="secret")
    assert (stored["ServerSideEncryption"], stored["SSEKMSKeyId"]) == ("aws:kms", "ours")
    assert fs.read_bytes(path) == b"x"
    with pytest.raises(ValueError, match="encryption CSE-KMS is not supported"):
        resolve(s3.uri, Configuration({"fs.s3a.encryption.algorithm": "CSE-KMS"}))


def test_anonymous_requests_are_not_signed(s3, other):
    settings = {
        "fs.s3a.endpoint": f"http://{other.authority}",
        "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider",  # noqa: E501
    }
    assert credentials_sent(other, s3.uri, settings) == (None, None)


@pytest.mark.parametrize("in_driver", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_job_uses_the_endpoint_in_its_own_settings(in_driver, s3, other, monkeypatch):
    conf = {
        "fs.defaultFS": "file:///",
        "fs.s3a.endpoint": os.environ["AWS_ENDPOINT_URL"],
        "mapreduce.job.ubertask.enable": in_driver,
    }
    for variable in ("AWS_ENDPOINT_URL", "FSSPEC_S3_ENDPOINT_URL"):
        monkeypatch.setenv(variable, f"http://{other.authority}")
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": f"http://{other.authority}"})
    s3.put("in/a")
    Job(conf=conf).run(f"{s3.uri}/in", f"{s3.uri}/out", verbose=False)
    assert s3.objects() == ["in/a", "out/_SUCCESS", "out/part-r-00000"]
    assert other.credentials == []
