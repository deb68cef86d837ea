import html
import json
import re
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

import minidoop
from mapreduce import Job, history
from minidoop.client.namenode import NamenodeClient

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<img src=x onerror=alert(1)>"
SITE_FLOW = (Path(__file__).parents[2] / "examples/data/HTTP_SITE_FLOW.log").read_bytes()
expect.set_options(timeout=60_000)


def client(cluster, **options):
    return httpx.Client(base_url=cluster.url, trust_env=False, timeout=60, **options)


def rows(page, label):
    found = page.get_by_role("region", name=label, exact=True).locator("tbody tr")
    return [text.split() for text in found.all_inner_texts()]


def text_of(reply):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", reply.text)).split())


def url_in_log(capsys):
    return re.search(r"The url to track the job: (\S+)", capsys.readouterr().err)[1]


@pytest.fixture
def new_cluster():
    """Start a cluster of the test's own, on which a silent datanode is soon dead."""
    with ExitStack() as stack:

        def start(datanodes=3, settings=None, **shape):
            settings = {"dfs.namenode.heartbeat.recheck-interval": 1000, **(settings or {})}
            return stack.enter_context(minidoop.LocalCluster(datanodes, settings=settings, **shape))

        yield start


@pytest.fixture
def owner(shared_cluster):
    with client(shared_cluster) as http:
        yield http


@pytest.fixture
def guest(shared_cluster):
    token = NamenodeClient(shared_cluster.conf, user="guest").call("tokens.issue")
    with client(shared_cluster, auth=("root", token)) as http:
        yield http


# Playwright keeps an event loop running, which tests elsewhere must not find.
@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def new_page(browser):
    """Open tabs. A dialog, a script's error or a breach of the content policy fails the test."""
    faults = []
    with ExitStack() as stack:

        def open_tab(cluster, **options):
            context = stack.enter_context(browser.new_context(base_url=cluster.url, **options))
            context.set_default_timeout(60_000)
            page = context.new_page()
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
            return page

        yield open_tab
    assert not faults


@pytest.fixture
def page(new_page, shared_cluster):
    return new_page(shared_cluster)


@pytest.fixture
def site_flow(fs, workdir):
    """The path of eight lines in three blocks."""
    with fs.create(f"{workdir}/flow.log", block_size=64) as file:
        file.write(SITE_FLOW)
    return f"{workdir}/flow.log"


def record_many_jobs(cluster, count, running=()):
    """Run a job, and save its history under `count` ids and names. Return the ids, oldest first."""
    fs, root = cluster.fs, history.history_directory(cluster.conf)
    fs.write_bytes("/in", b"a\n")
    Job(conf={**cluster.conf, "mapreduce.job.ubertask.enable": True}).run("/in", "/out")
    (real,) = fs.scandir(root)
    record = json.loads(fs.read_bytes(f"{real.path}/job.json"))
    fs.delete(real.path, recursive=True)
    ids = [f"job_{1_700_000_000_000 + number}_0001" for number in range(count)]
    lasting = {
        "state": "RUNNING",
        "finished_ms": None,
        "updated_ms": record["updated_ms"] + 600_000,
    }
    records = (
        record
        | {"id": job_id, "name": f"Lesson {number:03}"}
        | (lasting if number in running else {})
        for number, job_id in enumerate(ids)
    )
    fs.write_many(
        [(f"{root}/{each['id']}/job.json", json.dumps(each).encode()) for each in records]
    )
    return ids


@pytest.fixture
def recorded_job(shared_cluster, fs, site_flow, capsys):
    """Give an unused job id, and a function that saves a real job's history, changed, under it."""
    Job(conf={"mapreduce.job.ubertask.enable": True}).run(site_flow, f"{site_flow}.out")
    real_id = history.JOB_ID.search(capsys.readouterr().err)[0]
    root = history.history_directory(shared_cluster.conf)
    real = history.find_job(real_id, history.open_histories(shared_cluster.conf)).read()
    job_id = f"job_{time.time_ns() // 10**6}_0000"

    def save(raw=None, **changes):
        record = real | {"id": job_id, "updated_ms": time.time_ns() // 10**6} | changes
        fs.write_bytes(f"{root}/{job_id}/job.json", raw or json.dumps(record).encode())

    fs.mkdir(f"{root}/{job_id}", mode=0o700)
    yield job_id, save
    fs.delete(f"{root}/{job_id}", recursive=True)
