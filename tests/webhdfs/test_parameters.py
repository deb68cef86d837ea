"""What Hadoop's own client, and the proxies before it, add to a request."""

import json

import httpx
import pytest

from minidoop.protocol.pipeline import PIPELINE_PATH
from namenode.rpc import MAX_VALUES
from tests.storage.support import http, put


@pytest.fixture
def url(shared_cluster, workdir):
    return f"{shared_cluster.url}/webhdfs/v1{workdir}"


def redirected_to(url):
    return httpx.URL(http.get(url).headers["Location"]).netloc.decode()


def test_readers_are_spread_over_the_holders_bar_those_excluded(fs, workdir, url):
    put(fs, f"{workdir}/f", b"data", replication=2)
    nodes = fs.located_file(f"{workdir}/f").blocks[0].nodes
    first, second = (node.url.removeprefix("http://") for node in nodes)
    url += "/f?op=OPEN&excludedatanodes="
    assert {redirected_to(url) for _ in range(40)} == {first, second}
    assert {redirected_to(f"{url}{first},") for _ in range(10)} == {second}
    assert redirected_to(f"{url}{first},{second}") not in (first, second)
    assert http.get(f"{url}127.0.0.1", follow_redirects=True).content == b"data"


CREATE_FLAGS = {  # the status for a file that exists, and for one that does not
    "create": (403, 307),
    "create,overwrite": (307, 307),
    "CREATE,SYNC_BLOCK&overwrite=true": (307, 307),
    "overwrite": (307, 404),
    "create,nonsense": (400, 400),
}


@pytest.mark.parametrize(("flags", "statuses"), CREATE_FLAGS.items())
def test_createflag_says_whether_the_file_may_or_must_exist(fs, workdir, url, flags, statuses):
    put(fs, f"{workdir}/old", b"old")
    old, new = (http.put(f"{url}/{name}?op=CREATE&createflag={flags}") for name in ("old", "new"))
    assert (old.status_code, new.status_code) == statuses
    if old.status_code == 307:
        http.put(old.headers["Location"], content=b"new")
        assert fs.read_bytes(f"{workdir}/old") == b"new"


@pytest.mark.parametrize("header", ["X-Request-Id", "X-Minidoop-Request"])
def test_only_the_same_call_with_our_own_header_is_a_retry(fs, workdir, url, header):
    for name in "ab":
        http.put(f"{url}/{name}?op=MKDIRS", headers={header: workdir}).raise_for_status()
    assert fs.listdir(workdir) == ["a", "b"]
    fs.delete(f"{workdir}/a")
    http.put(f"{url}/a?op=MKDIRS", headers={header: workdir}).raise_for_status()
    assert fs.exists(f"{workdir}/a") == (header == "X-Request-Id")


def test_a_request_of_very_many_small_values_is_refused_before_it_is_decoded(shared_cluster):
    values = json.dumps([[""] * (MAX_VALUES + 2)], separators=",:").encode()
    pipeline = shared_cluster.datanodes()[0].url + PIPELINE_PATH
    for reply in (
        http.post(f"{shared_cluster.url}/rpc/v1/writes.renew", content=values),
        http.post(f"{shared_cluster.url}/rpc/v1/files.open/each", content=values[1:-1]),
        http.put(pipeline, content=len(values).to_bytes(4, "big") + values),
    ):
        assert reply.status_code == 413 and "values" in reply.text
