import json
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from mapreduce import Job, history

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=60_000)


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
        file.write((Path(__file__).parents[2] / "examples/data/HTTP_SITE_FLOW.log").read_bytes())
    return f"{workdir}/flow.log"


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
