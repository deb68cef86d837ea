"""What an open page says while things go wrong."""

import subprocess

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow  # these start Chromium


def fsck(cluster):
    return subprocess.run(
        ["hdfs", "fsck", "/"], env=cluster.env, capture_output=True, text=True
    ).stdout


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster()
    with cluster.fs.create("/file", block_size=10) as file:
        file.write(b"some words\nmore words")
    return cluster


@pytest.fixture
def pages(new_page, cluster):
    """The front page and the file's, both open."""
    front, file = new_page(cluster), new_page(cluster)
    front.goto("/")
    file.goto("/files?path=/file")
    return front, file


def test_damage_and_its_repair_stay_in_view(cluster, pages):
    front, file = pages
    node = cluster.corrupt("/file", block=1)
    cluster.fs.read_bytes("/file")
    expect(file.locator(".events li")).to_contain_text(
        ["in place of its corrupt one", f"The replica of block 1 on {node} was found"]
    )
    expect(file.get_by_text("Healthy.")).to_be_visible()
    front.locator(".events li.bad:has-text('corrupt')").get_by_role("link", name="/file").click()
    expect(front.locator("#preview h2")).to_contain_text("from byte 10")


def test_a_page_says_when_the_namenode_is_paused_or_stopped(cluster, pages):
    front, _ = pages
    healthy, warning = front.get_by_text("Healthy."), front.get_by_role("status")
    cluster.pause("namenode")
    expect(warning).to_contain_text("The namenode does not answer")
    expect(front.locator("#live")).to_have_text("Offline")
    expect(healthy).to_be_hidden()
    cluster.resume("namenode")
    expect(healthy).to_be_visible()
    expect(warning).to_be_hidden()
    cluster.stop(["namenode"])
    expect(warning).to_contain_text("Out of date")
    expect(healthy).to_be_hidden()


def test_a_page_says_when_a_selection_or_the_button_holds_it_back(cluster, pages):
    _, file = pages
    preview, warning = file.locator("#preview pre"), file.get_by_role("status")
    preview.select_text()
    cluster.fs.write_bytes("/file", b"new words")
    expect(warning).to_contain_text("What you have selected")
    expect(file.locator("#live")).to_have_text("Held")
    file.evaluate("getSelection().empty()")
    expect(preview).to_have_text("new words")
    expect(file.locator("#live")).to_have_text("Live")
    file.locator("#live").click()
    expect(warning).to_contain_text("Updates are paused")
    file.locator("#live").click()
    expect(warning).to_be_hidden()


def test_typing_in_a_box_holds_nothing_back(page, fs, workdir):
    with fs.create(f"{workdir}/file", block_size=5) as file:
        file.write(b"line\n" * 20)
    page.goto(f"/files?path={workdir}/file")
    page.get_by_role("spinbutton").fill("15")
    fs.set_replication(f"{workdir}/file", 1)
    expect(page.locator(".replica")).to_have_count(12)
    expect(page.get_by_role("spinbutton")).to_be_focused()
    expect(page.get_by_role("spinbutton")).to_have_value("15")


def test_a_retiring_nodes_replicas_do_not_count_and_safe_mode_stops_healing(cluster, pages):
    front, file = pages
    call = cluster.fs.namenode.call
    call("admin.exclude", ["dn3"])
    for page in pages:
        expect(page.locator("#verdict")).to_contain_text("3 blocks short of replicas")
        expect(page.locator("#verdict")).to_contain_text("Too few datanodes.")
    expect(file.locator(".replica.retiring")).to_have_count(3)
    assert "Under-replicated blocks:\t3 " in fsck(cluster)

    call("admin.set_safe_mode", "enter")
    cluster.add_datanode()
    for page in pages:
        expect(page.locator("#verdict")).to_contain_text("Nothing is copied until safe mode ends")
        expect(page.locator("#verdict")).to_contain_text("hdfs dfsadmin -safemode leave")
        expect(page.locator("#verdict")).not_to_contain_text("Healing")

    call("admin.set_safe_mode", "leave")
    expect(front.locator(".nodes li.retired")).to_contain_text("dn3")
    expect(front.locator(".events li")).to_contain_text(
        ["dn3 has retired", "dn4 copied", "left safe mode", "entered safe", "dn3 began to retire"]
    )
    expect(file.get_by_text("Healthy.")).to_be_visible()
    assert "Under-replicated blocks:\t0 " in fsck(cluster)


def test_with_every_node_stopped_the_remedy_is_to_start_them(cluster, pages):
    cluster.stop(["dn1", "dn2", "dn3"])
    for page in pages:
        expect(page.locator("#verdict")).to_contain_text("No datanode is running.")
        expect(page.locator("#verdict")).to_contain_text("minidoop start")
        expect(page.get_by_text("Data is missing")).to_have_count(0)
    cluster.start()
    for page in pages:
        expect(page.get_by_text("Healthy.")).to_be_visible()
    expect(pages[1].locator("#preview pre")).to_contain_text("more words")
