"""The pages of jobs, in a browser."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from mapreduce import Job
from mapreduce.errors import JobError
from tests.jobs.dask_cluster import DaskCluster
from tests.web.conftest import MARKUP, client, record_many_jobs, rows, url_in_log

pytestmark = pytest.mark.slow  # these start Chromium
NO_BACKUPS = {"mapreduce.map.speculative": False, "mapreduce.reduce.speculative": False}


def test_the_url_in_a_jobs_log_shows_its_attempts_skew_counters_and_logs(page, site_flow, capsys):
    def mapper(offset, line, context):
        print(MARKUP)
        if offset == 88 and context.attempt_id.endswith("_0"):
            raise ValueError(MARKUP)
        yield from (("hot", number) for number in range(100))

    job = Job(MARKUP, mapper=mapper, reducers=3, conf=NO_BACKUPS)
    job.run(site_flow, f"{site_flow}.out")
    url = url_in_log(capsys)
    page.goto("/jobs")
    page.locator(f"a[href$='{url.rpartition('/')[2]}']").click()
    expect(page).to_have_url(url)
    expect(page.locator("h1")).to_have_text(f"{MARKUP} Succeeded")
    expect(page.locator(".attempt")).to_have_count(7)
    expect(page.locator(".attempt.failed")).to_have_count(1)
    expect(page.locator("summary")).to_contain_text(f"ValueError: {MARKUP}")
    expect(page.get_by_text("gets 100% of the bytes")).to_be_visible()
    expect(page.locator("td:text-is('Map input records') + td")).to_have_text("8")
    page.get_by_role("link", name="Log of").first.click()
    expect(page.locator("#log pre")).to_contain_text(MARKUP)
    page.go_back()
    page.get_by_role("link", name="flow.log.out").click()
    expect(page.get_by_role("link", name="_SUCCESS")).to_be_visible()


def test_a_jobs_page_waits_for_its_history_and_follows_it(page, fs, recorded_job):
    job_id, save = recorded_job
    page.goto(f"/jobs/{job_id}")
    expect(page.get_by_text("No history yet.")).to_be_visible()
    save(state="RUNNING", finished_ms=None, map_progress=0.25)
    expect(page.locator(".figures")).to_contain_text("25%")
    save(state="FAILED", error=MARKUP)
    expect(page.locator(".cause")).to_have_text(MARKUP)
    expect(page.locator("#live")).to_be_hidden()


def test_a_job_is_found_among_120_and_running_ones_come_first(new_page, new_cluster):
    cluster = new_cluster(1, {"dfs.replication": 1})
    record_many_jobs(cluster, 120, running=[7])
    page = new_page(cluster)
    page.goto("/jobs")
    assert [row[1] for row in rows(page, "Jobs")[:3]] == ["007", "119", "118"]
    for link, first in (("Next", 26), ("Next", 51), ("Previous", 26)):
        page.get_by_role("link", name=link).click()
        expect(page.get_by_text(f"{first} to {first + 24}")).to_be_visible()
    page.get_by_role("searchbox").fill("lesson 042")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Lesson 042").click()
    expect(page.locator("h1")).to_have_text("Lesson 042 Succeeded")


def test_with_every_datanode_stopped_jobs_say_so_and_no_page_waits(new_page, new_cluster):
    cluster = new_cluster()
    ids = record_many_jobs(cluster, 120)
    cluster.stop(["dn1", "dn2", "dn3"])
    with client(cluster) as http, ThreadPoolExecutor(4) as visitors:
        # Waiting for each history's replicas would take six minutes, and the client gives up first.
        replies = visitors.map(http.get, ["/jobs"] * 4)
        page = new_page(cluster)
        page.goto("/")
        assert [reply.status_code for reply in replies] == [200] * 4
    page.goto("/jobs")
    expect(page.get_by_text("No datanode is running.")).to_be_visible()
    page.get_by_role("link", name=ids[-1]).click()
    expect(page.locator("main .notice")).to_contain_text("No datanode that answers")


def test_a_running_task_shows_its_log_its_counters_and_progress_by_records(
    page, fs, workdir, tmp_path
):
    gate = tmp_path / "gate"

    def mapper(offset, line, context):
        print("now at", line, flush=True)
        context.increment("Lesson", "Lines seen")
        while line == "5" and not gate.exists():
            context.progress()
            time.sleep(0.05)
        yield line, 1

    fs.write_bytes(f"{workdir}/in", b"".join(b"%d\n" % number for number in range(10)))
    job = Job(tmp_path.name, mapper=mapper, conf=NO_BACKUPS)
    with ThreadPoolExecutor(1) as driver:
        running = driver.submit(job.run, f"{workdir}/in", f"{workdir}/out")
        try:
            page.goto("/jobs")
            page.get_by_role("link", name=tmp_path.name).click()
            expect(page.locator("dt:text('1 map task') + dd")).to_have_text(
                re.compile("[3-6][0-9]%")
            )
            page.get_by_role("link", name="Log of").click()
            expect(page.locator("h1")).to_have_text("Map 0 Running")
            expect(page.locator("#log pre")).to_contain_text("now at 5")
            expect(page.locator("td:text-is('Lines seen') + td")).to_have_text("6")
        finally:
            gate.touch()
        running.result()
    expect(page.locator("h1")).to_have_text("Map 0 Succeeded")
    expect(page.locator("#log pre")).to_contain_text("now at 9")


def test_inputs_and_splits_are_links(page, site_flow, workdir, capsys):
    Job().run(f"{workdir}/*.log", f"{workdir}/out")
    page.goto(url_in_log(capsys))
    page.get_by_role("link", name=f"{workdir}/*.log").click()
    expect(page.locator("h1")).to_have_text(workdir)
    page.go_back()
    page.locator("tr:has-text('bytes 64 to 128')").get_by_role("link", name=site_flow).click()
    expect(page.locator("#preview h2")).to_contain_text("from byte 64")


def test_pi_has_no_straggler(page, shared_cluster):
    command = ["hadoop", "jar", "hadoop-mapreduce-examples.jar", "pi", "30", "10"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    page.goto(re.search(r"track the job: (\S+)", done.stderr)[1])
    expect(page.locator(".attempt.succeeded")).to_have_count(31)
    expect(page.get_by_text("Straggler.")).to_have_count(0)


def test_the_last_exception_and_its_record_are_in_view(page, site_flow, capsys):
    def mapper(offset, line):
        try:
            yield {}[offset]
        except KeyError:
            raise ValueError("the last one")  # noqa: B904

    with pytest.raises(JobError):
        Job(mapper=mapper, conf={"mapreduce.map.maxattempts": 1}).run(site_flow, f"{site_flow}.out")
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(url_in_log(capsys))
    cause, record = page.locator(".failure > samp").all()
    expect(cause).to_have_text("ValueError: the last one")
    expect(record).to_contain_text("the record at offset")
    expect(record).to_be_in_viewport(ratio=1)
    page.get_by_text("The whole error").click()
    expect(page.locator(".failure pre")).to_contain_text("KeyError")


def test_a_job_shows_what_it_skipped(page, site_flow, capsys):
    def mapper(offset, line):
        yield line, 1 // (offset - 88)

    Job(mapper=mapper, conf={"mapreduce.map.skip.maxrecords": 1}).run(site_flow, f"{site_flow}.out")
    page.goto(url_in_log(capsys))
    expect(page.locator(".left-out")).to_contain_text("offset 88")


def test_tasks_on_datanodes_show_their_nodes(new_page, new_cluster, capsys):
    cluster = new_cluster(2, {"minidoop.datanode.slots": 1}, racks=2)
    with cluster.fs.create("/in", block_size=2) as file:
        file.write(b"a\nb\n")
    Job(conf={**cluster.conf, **NO_BACKUPS}).run("/in", "/out")
    page = new_page(cluster)
    page.goto(url_in_log(capsys))
    expect(page.locator(".lanes > span")).to_contain_text(["dn1/1 /rack1", "dn2/1 /rack2"])
    expect(page.get_by_text("data-local", exact=True)).to_have_count(2)


def test_a_dask_job_has_the_same_pages(page, site_flow, workdir, tmp_path, capsys):
    def mapper(offset, line):
        print("mapping offset", offset)
        yield line.split()[0], 1

    with DaskCluster(tmp_path) as dask:
        dask.add_worker(threads=2)
        conf = dask.settings | NO_BACKUPS | {"mapreduce.dask.scratch.dir": f"{workdir}/scratch"}
        Job("On Dask", mapper=mapper, reducers=2, conf=conf).run(site_flow, f"{workdir}/out")
    page.goto(url_in_log(capsys))
    expect(page.locator("dt:has-text('Executor') + dd")).to_have_text("dask")
    expect(page.locator(".attempt.succeeded")).to_have_count(5)
    page.locator("tr:has-text('bytes 64 to 128')").get_by_role("link", name="Log of").click()
    expect(page.locator("#log pre")).to_contain_text("mapping offset 88")
    expect(page.locator("td:text-is('Map input records') + td")).to_have_text("3")
    page.get_by_role("link", name=site_flow).click()
    expect(page.locator("h1")).to_have_text(site_flow)
