import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

import minidoop
from mapreduce import Job
from mapreduce.errors import JobError
from minidoop.client.namenode import NamenodeClient
from namenode.namespace import store
from tests.web.conftest import MARKUP, rows, url_in_log

pytestmark = pytest.mark.slow  # these start Chromium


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
        page.get_by_label("Go to name").fill("099998/")
        page.keyboard.press("Enter")
        expect(page.get_by_text("99,999 to 100,000 of 100,000 entries")).to_be_visible()
        expect(page.locator(".sought")).to_contain_text("099998/")
        expect(page.get_by_role("link", name="Next")).to_have_count(0)
        page.get_by_role("link", name="Previous").click()
        expect(page.get_by_text("99,899 to 99,998 of 100,000 entries")).to_be_visible()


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


def test_a_revoked_token_clears_an_open_page(new_page, new_cluster):
    cluster = new_cluster(1, {"minidoop.security.trust-own-user": False})
    cluster.fs.write_bytes("/open", b"for all")
    holder = NamenodeClient(cluster.conf, user="guest")
    token = holder.call("tokens.issue")
    page = new_page(cluster, http_credentials={"username": "", "password": token})
    page.goto("/files?path=/open")
    page.locator("#preview pre").select_text()
    holder.call("tokens.cancel", token)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("for all")
    expect(page.locator(".user")).to_be_empty()
    expect(page.locator("#live")).to_be_hidden()


def test_a_text_file_shows_the_record_across_each_cut(page, site_flow):
    page.goto(f"/files?path={site_flow}")
    cuts = page.locator(".cuts li")
    expect(cuts).to_contain_text(["Split 0 reads it.", "Split 1 reads it."])
    records = cuts.locator(".record").all_inner_texts()
    assert [record[4:] for record in records] == [r"\t24\t6960✂\r\n", r"\t15\t193✂8\r\n"]
    with page.expect_response(f"**/files?path={site_flow}"):
        pass
    expect(cuts).to_have_count(2)  # an update reads nothing, and keeps them


def test_names_keep_their_spaces_and_a_preview_its_characters(page, fs, workdir):
    with fs.create(f"{workdir}/ a   b", block_size=100) as file:
        file.write("站".encode() * 100)
    page.goto(f"/files?path={workdir}")
    assert page.locator("a.file").inner_text() == " a   b"
    page.goto(page.locator("a.file").get_attribute("href") + "&block=1")
    assert page.locator("h1").inner_text() == f"{workdir}/ a   b"
    expect(page.locator("#preview pre")).to_have_text("站" * 67)


def test_the_front_page_counts_a_shared_disk_once(page, shared_cluster):
    page.goto("/")
    number, unit = page.locator("dt:text('Free') + dd").inner_text().split()
    size = float(number) * 1024 ** "BKMGTP".index(unit[0])
    assert size == pytest.approx(shutil.disk_usage(shared_cluster.home.path).free, rel=0.3)


def test_hadoops_addresses_and_unknown_ones_get_pages(page, site_flow):
    page.goto("/dfshealth.html#tab-overview")
    expect(page.locator("h1")).to_have_text("Cluster")
    page.goto(f"/explorer.html#{site_flow}", wait_until="commit")
    expect(page.locator("h1")).to_have_text(site_flow)
    for address in ("/no/such/page", "/jobs/job_1_0001"):
        assert page.goto(address).status == 404
        expect(page.locator("h1")).to_have_text("Not found")
