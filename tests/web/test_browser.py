import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

import minidoop
from mapreduce import Job
from mapreduce.errors import JobError
from minidoop.client.namenode import NamenodeClient
from namenode.namespace import store

pytestmark = pytest.mark.slow  # these start Chromium
MARKUP = "<img src=x onerror=alert(1)>"


def rows(page, label):
    found = page.get_by_role("region", name=label, exact=True).locator("tbody tr")
    return [text.split() for text in found.all_inner_texts()]


def url_in_log(capsys):
    return re.search(r"The url to track the job: (\S+)", capsys.readouterr().err)[1]


def test_a_file_shows_its_blocks_replicas_splits_and_text(page, site_flow):
    page.goto(f"/files?path={site_flow}")
    assert rows(page, "Splits") == [["0", "0", "64"], ["1", "64", "64"], ["2", "128", "46"]]
    assert [row[2:] for row in rows(page, "Blocks")] == [
        [offset, length, "dn1", "dn2", "dn3"]
        for offset, length in [("0", "64"), ("64", "64"), ("128", "46")]
    ]
    expect(page.locator(".replica.ok")).to_have_count(9)
    lines = page.locator("#preview pre").inner_text().splitlines()
    assert (len(lines), lines[5]) == (8, "綜合門戶\t15\t1938")


@pytest.mark.parametrize("name", ["<script>", MARKUP, "a \"b\" 'c' %41 #?&+ 視.html"])
def test_names_and_contents_stay_text(page, fs, workdir, name):
    content = b"<script>alert(1)</script>"
    fs.write_bytes(f"{workdir}/{name}/{name}", content)
    page.goto(f"/files?path={workdir}")
    page.get_by_role("link", name=f"{name}/").click()
    page.get_by_role("link", name=name).click()
    expect(page).to_have_title(f"{workdir}/{name}/{name} · minidoop")
    expect(page.locator("#preview pre")).to_have_text(content.decode())
    expect(page.locator("main script, main img")).to_have_count(0)
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").click()
    assert started.value.path().read_bytes() == content


def test_a_directory_of_100_000_entries_comes_a_page_at_a_time(new_page):
    with minidoop.LocalCluster(datanodes=1) as cluster:
        cluster.fs.makedirs("/many/000000")
        cluster.stop(["namenode"])
        with closing(sqlite3.connect(store.path_in(cluster.namenode().dir))) as db, db:
            _, parent, _, *rest = db.execute("SELECT * FROM inodes WHERE name='000000'").fetchone()
            copies = ((None, parent, f"{number:06}", *rest) for number in range(1, 100_000))
            db.executemany(f"INSERT INTO inodes VALUES (?, ?, ?{', ?' * len(rest)})", copies)
            db.execute("UPDATE inodes SET children = 100000 WHERE id = ?", [parent])
        cluster.start(names=["namenode"])

        page = new_page(cluster)
        page.goto("/files?path=/many")
        page.get_by_role("link", name="Next").click()
        expect(page.get_by_text("101 to 200 of 100,000 entries")).to_be_visible()
        assert [row[0] for row in rows(page, "Entries")] == [f"{n:06}/" for n in range(100, 200)]
        page.get_by_label("Names after").fill("099997")
        page.keyboard.press("Enter")
        expect(page.get_by_text("99,999 to 100,000 of 100,000 entries")).to_be_visible()
        expect(page.get_by_role("link", name="Next")).to_have_count(0)


def test_a_file_of_10_000_blocks_comes_a_window_at_a_time(page, fs, workdir):
    with fs.create(f"{workdir}/long", block_size=5, replication=1) as file:
        file.write(b"".join(b"%04d\n" % number for number in range(10_000)))
    page.goto(f"/files?path={workdir}/long")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("Blocks 12 to 23 of 10,000")).to_be_visible()
    page.locator(".overview a").last.click()
    expect(page.locator(".overview a:last-child .current")).to_be_visible()
    page.get_by_role("spinbutton").fill("9998")
    page.keyboard.press("Enter")
    expect(page.locator("#preview pre")).to_have_text("9998\n9999\n")
    assert rows(page, "Splits") == [["9,998", "49,990", "5"], ["9,999", "49,995", "5"]]
    fs.delete(f"{workdir}/long")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()


def test_healing_shows_without_a_reload(new_page):
    with minidoop.LocalCluster(datanodes=3, racks=3) as cluster:
        cluster.fs.write_bytes("/file", b"0123456789")
        front, file = new_page(cluster), new_page(cluster)
        front.goto("/")
        file.goto("/files?path=/file")
        expect(front.get_by_role("heading", name="/rack3")).to_be_visible()
        file.get_by_role("region", name="Splits").focus()

        cluster.kill("dn2")
        expect(front.locator(".nodes li.dead")).to_contain_text("dn2")
        expect(front.get_by_text("Too few datanodes.")).to_be_visible()
        expect(file.get_by_text("Under-replicated.")).to_be_visible()
        expect(file.locator(".replica.dead")).to_have_count(1)

        cluster.add_datanode()
        expect(file.locator(".replica.ok")).to_have_count(3)
        expect(front.get_by_text("Healthy.")).to_be_visible()
        expect(front.locator("dt:text('Re-replicated') + dd")).to_have_text("10 B")
        expect(file.get_by_role("region", name="Splits")).to_be_focused()

        cluster.kill("namenode")
        expect(front.locator("#live")).to_have_text("Offline")


def test_the_url_in_a_jobs_log_shows_its_attempts_skew_counters_and_logs(page, site_flow, capsys):
    def mapper(offset, line, context):
        print(MARKUP)
        if offset == 88 and context.attempt_id.endswith("_0"):
            raise ValueError(MARKUP)
        yield from (("hot", number) for number in range(100))

    conf = {"mapreduce.map.speculative": False, "mapreduce.reduce.speculative": False}
    job = Job(MARKUP, mapper=mapper, reducers=3, conf=conf)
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
    expect(page.locator("pre")).to_contain_text(MARKUP)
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
    expect(page.locator("pre.notice")).to_have_text(MARKUP)
    expect(page.locator("#live")).to_be_hidden()


def test_every_page_fits_a_phone_follows_dark_mode_and_stays_home(
    page, shared_cluster, site_flow, workdir, capsys
):
    def mapper(offset, line):
        print(line * 100)
        raise ValueError(line * 100)

    job = Job("x" * 200, mapper=mapper, conf={"mapreduce.job.ubertask.enable": True})
    with pytest.raises(JobError):
        job.run(site_flow, f"{workdir}/out")
    url = url_in_log(capsys)
    page.goto(url)
    log = page.get_by_role("link", name="Log of").first.get_attribute("href")

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    files = [f"/files?path={path}" for path in (workdir, site_flow, "/" + "y" * 200)]
    for address in ("/", *files, "/jobs", url, log):
        page.goto(address)
        assert page.locator("html").evaluate("html => html.scrollWidth") <= 360, address
        expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 27)")
    assert all(address.startswith(shared_cluster.url) for address in asked)


def test_the_keyboard_reaches_a_file(page, site_flow, workdir):
    page.goto(f"/files?path={workdir}")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    page.keyboard.press("Enter")
    for _ in ("/", "tests", "the table", "flow.log"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(site_flow)


def test_a_guest_signs_in_with_a_token_that_no_url_holds(new_page):
    settings = {"minidoop.security.trust-own-user": False}
    with minidoop.LocalCluster(datanodes=1, settings=settings) as cluster:
        cluster.fs.write_bytes("/open", b"for all")
        token = NamenodeClient(cluster.conf, user="guest").call("tokens.issue")
        page = new_page(cluster, http_credentials={"username": "", "password": token})
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto("/files?path=/open")
        expect(page.locator(".user")).to_have_text("guest")
        with page.expect_download() as started:
            page.get_by_role("link", name="Download").click()
        assert started.value.path().read_bytes() == b"for all"
        assert token not in page.content() + "".join(asked) + started.value.url
