"""Tasks in the slots of datanodes, and what becomes of them when something happens to a node."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from mapreduce import Job, JobError, history
from mapreduce.counters import Counter
from minidoop import LocalCluster
from minidoop.client.blocks import BlockSource
from minidoop.config import SettingError
from minidoop.host.processes import is_running
from tests.conftest import PATIENT
from tests.waiting import eventually

SLOTS = "minidoop.datanode.slots"
LOCALITIES = (Counter.DATA_LOCAL_MAPS, Counter.RACK_LOCAL_MAPS, Counter.OTHER_LOCAL_MAPS)
ONE_CHANCE = {
    "mapreduce.map.maxattempts": 1,
    "mapreduce.reduce.maxattempts": 1,
    "mapreduce.map.speculative": False,
    "mapreduce.reduce.speculative": False,
}


@pytest.fixture(scope="module")
def four_nodes():
    """dn1 and dn3 are in one rack, and dn2 and dn4 in the other."""
    with LocalCluster(4, 2, PATIENT | {SLOTS: 1}) as cluster:
        cluster.fs.write_bytes("/line", b"a\n")
        yield cluster


@pytest.fixture
def cluster(four_nodes):
    yield four_nodes
    for node in four_nodes.datanodes():
        four_nodes.slow(node.name, 1)
    four_nodes.start()
    for status in four_nodes.fs.scandir("/"):
        if status.path != "/line":
            four_nodes.fs.delete(status.path, recursive=True)


@pytest.fixture
def background():
    pool = ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)


class Gate(NamedTuple):
    """Holds the tasks that call `wait` until it is opened."""

    directory: Path

    def wait(self, *, spin=False):
        (self.directory / f"{os.environ['MINIDOOP_NODE']}.{os.getpid()}").touch()
        while not (self.directory / "open").exists():
            if not spin:
                time.sleep(0.02)

    def open(self):
        (self.directory / "open").touch()

    def pid_on(self, node):
        return int(eventually(lambda: next(self.directory.glob(f"{node}.*"), None)).suffix[1:])


@pytest.fixture
def gate(tmp_path):
    yield Gate(tmp_path)
    Gate(tmp_path).open()


def only_on(*nodes):
    return {SLOTS: 0} | {f"minidoop.datanode.{node}.slots": 1 for node in nodes}


def store_everywhere(cluster, count):
    """Fill /in with `count` files of one line, each with a replica on every node."""
    fs = cluster.connect(settings={"dfs.replication": len(cluster.datanodes())})
    for number in range(count):
        fs.write_bytes(f"/in/{number}", b"a\n")


def run(cluster, settings=None, source="/in", **parts):
    return Job(**parts, conf={**cluster.conf, **(settings or {})}).run(
        source, "/out", verbose=False
    )


def history_in(cluster):
    (job,) = history.all_jobs(history.open_histories(cluster.conf)).values()
    return job.read()


def attempts_in(cluster):
    return history_in(cluster)["attempts"]


def node_of(attempt):
    return attempt["slot"].partition("/")[0]


def is_frozen(pid):
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


def assert_counted_once(cluster, counters, lines):
    assert cluster.fs.read_bytes("/out/part-r-00000") == b"lines\t%d\n" % lines
    assert counters[Counter.MAP_INPUT_RECORDS] == lines
    assert "FAILED" not in {attempt["state"] for attempt in attempts_in(cluster)}


def one(offset, line):
    yield "lines", 1


def total(key, ones):
    yield key, sum(ones)


@pytest.mark.parametrize("node, place", [("dn1", 0), ("dn3", 1), ("dn2", 2)])
def test_locality_is_counted_by_node_and_rack(cluster, monkeypatch, node, place):
    with monkeypatch.context() as patch:
        patch.setenv("MINIDOOP_NODE", "dn1")
        with cluster.fs.create("/in", replication=1) as file:
            file.write(b"a\n")

    counters = run(cluster, only_on(node))

    assert [counters[locality] for locality in LOCALITIES] == [n == place for n in range(3)]
    assert {attempt["slot"] for attempt in attempts_in(cluster)} == {f"{node}/1"}


def test_a_task_writes_its_first_replica_on_its_own_node(cluster):
    def own_node(offset, line):
        yield None, os.environ["MINIDOOP_NODE"]

    store_everywhere(cluster, 8)
    counters = run(cluster, {"dfs.replication": 1}, mapper=own_node, reducers=0)

    assert counters[Counter.DATA_LOCAL_MAPS] >= 8
    parts = [f"/out/part-m-{number:05}" for number in range(8)]
    ran_on = [{*cluster.fs.read_bytes(part).decode().split()} for part in parts]
    holders = [{*cluster.fs.locate(part).blocks[0].nodes} for part in parts]
    assert ran_on == holders
    assert len(set().union(*ran_on)) > 1


def test_a_task_reads_from_its_node_then_from_its_rack(cluster, monkeypatch):
    store_everywhere(cluster, 1)
    (located,) = cluster.fs.located_file("/in/0").blocks
    for node in ("dn1", "dn2", "dn4"):
        cluster.corrupt("/in/0", node=node)
    monkeypatch.setenv("MINIDOOP_NODE", "dn1")
    monkeypatch.setenv("MINIDOOP_RACK", "/rack1")
    by_name = sorted(located.nodes, key=lambda node: node.name, reverse=True)

    with closing(BlockSource(cluster.fs.namenode)) as source:
        source.read(located._replace(nodes=by_name), 0, memoryview(bytearray(2)))

    assert source.failed_nodes == {by_name[-1].id}


def test_a_job_may_decline_the_slots(cluster):
    counters = run(cluster, {SLOTS: 0}, "/line")
    assert counters[Counter.DATA_LOCAL_MAPS] == 1
    assert {attempt["slot"] for attempt in attempts_in(cluster)} == {"driver"}


def test_a_job_on_local_files_does_not_start_the_cluster(run_on_workers):
    assert run_on_workers(Job(), settings={SLOTS: 2}).lines == ["0\ta"]
    assert not (run_on_workers.directory / "home/namenode").exists()


def test_killing_a_node_kills_its_task(cluster, gate, background):
    def held(offset, line):
        gate.wait()
        yield "lines", 1

    store_everywhere(cluster, 3)
    job = background(run, cluster, ONE_CHANCE | only_on("dn1", "dn2"), mapper=held, reducer=total)
    task = gate.pid_on("dn2")
    cluster.kill("dn2")
    eventually(lambda: not is_running(task))
    gate.open()

    assert_counted_once(cluster, job.result(), 3)
    assert [a["state"] for a in attempts_in(cluster) if node_of(a) == "dn2"] == ["KILLED"]


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda cluster: cluster.stop(["dn2"]), id="stop"),
        pytest.param(lambda cluster: cluster.restart("dn2"), id="restart", marks=pytest.mark.slow),
    ],
)
def test_map_output_is_lost_with_its_node(cluster, gate, background, fault):
    def held(key, ones):
        gate.wait()
        yield key, sum(ones)

    store_everywhere(cluster, 4)
    job = background(run, cluster, ONE_CHANCE | only_on("dn1", "dn2"), mapper=one, reducer=held)
    gate.pid_on("dn?")
    (output,) = Path(cluster.home.path).glob("scratch/*/dn2")
    files = list(output.iterdir())
    fault(cluster)
    eventually(lambda: not any(file.exists() for file in files))
    gate.open()

    assert_counted_once(cluster, counters := job.result(), 4)
    assert files
    assert counters[Counter.TOTAL_LAUNCHED_MAPS] == 4 + len(files)
    assert counters[Counter.NUM_KILLED_MAPS] == len(files)


def test_a_short_pause_freezes_a_task_and_loses_nothing(cluster, gate, background):
    def held(offset, line):
        gate.wait()
        yield "lines", 1

    job = background(run, cluster, only_on("dn4"), "/line", mapper=held, reducer=total)
    task = gate.pid_on("dn4")
    cluster.pause("dn4")
    try:
        eventually(lambda: is_frozen(task))
        gate.open()
    finally:
        cluster.resume("dn4")

    assert_counted_once(cluster, counters := job.result(), 1)
    assert counters[Counter.TOTAL_LAUNCHED_MAPS] == 1


@pytest.mark.slow
def test_reducers_wait_for_a_paused_node_until_it_is_given_up(gate, background):
    def held(key, ones):
        gate.wait()
        yield key, sum(ones)

    with LocalCluster(3, settings={SLOTS: 1, "minidoop.lease.soft-limit": "120s"}) as cluster:
        store_everywhere(cluster, 3)
        job = background(run, cluster, ONE_CHANCE, mapper=one, reducer=held)
        reducer = gate.pid_on("dn?")
        paused = next(n for n in ("dn2", "dn3") if not list(gate.directory.glob(f"{n}.*")))
        cluster.pause(paused)
        eventually(lambda: is_frozen(reducer))
        gate.open()

        assert_counted_once(cluster, job.result(), 3)
        assert {a["state"] for a in attempts_in(cluster) if node_of(a) == paused} == {"KILLED"}


@pytest.mark.slow
def test_nodes_that_join_in_mid_job_are_given_tasks(gate, background):
    def held(offset, line):
        gate.wait()
        yield "lines", 1

    with LocalCluster(2, settings=PATIENT | {SLOTS: 1}) as cluster:
        store_everywhere(cluster, 4)
        cluster.stop(["dn2"])
        job = background(run, cluster, ONE_CHANCE, mapper=held, reducer=total)
        gate.pid_on("dn1")
        cluster.start(names=["dn2"])
        gate.pid_on("dn2")
        gate.pid_on(cluster.add_datanode())
        gate.open()

        assert_counted_once(cluster, counters := job.result(), 4)
        assert counters[Counter.RACK_LOCAL_MAPS] >= 1


def test_a_job_fails_when_no_node_is_left_and_the_next_is_refused(cluster, gate, background):
    settings = only_on("dn3") | {"minidoop.client.retry-window": "1s"}
    job = background(run, cluster, settings, "/line", mapper=lambda *_: gate.wait())
    gate.pid_on("dn3")
    cluster.kill("dn3")

    with pytest.raises(JobError, match="No datanode with task slots is running"):
        job.result()
    with pytest.raises(JobError, match="No datanode with task slots is running"):
        run(cluster, settings, "/line")
    assert not cluster.fs.exists("/out")


def streaming(cluster, mapper):
    command = ["mapred", "streaming", "-input", "/in", "-output", "/out", "-mapper", mapper]
    subprocess.run(command, env=cluster.env, check=True, capture_output=True)


@pytest.mark.parametrize(
    "work",
    [
        pytest.param(lambda c: run(c, mapper=lambda *_: time.sleep(0.1)), id="sleeping"),
        pytest.param(
            lambda c: run(c, mapper=lambda *_: [(0, sum(range(10**7)))]),
            id="computing",
            marks=pytest.mark.slow,
        ),
        pytest.param(lambda c: streaming(c, "sleep 0.1"), id="streaming", marks=pytest.mark.slow),
    ],
)
def test_a_backup_on_another_node_beats_a_slow_one(cluster, work):
    store_everywhere(cluster, 4)
    cluster.slow("dn2", 1000)

    work(cluster)

    attempts = attempts_in(cluster)
    (straggler,) = [attempt for attempt in attempts if node_of(attempt) == "dn2"]
    assert straggler["state"] == "KILLED"
    assert ("map", straggler["task"], "SUCCEEDED") in {
        (attempt["kind"], attempt["task"], attempt["state"])
        for attempt in attempts
        if attempt["speculative"]
    }


def test_slowing_a_node_takes_effect_in_mid_job_and_can_be_undone(cluster, gate, background):
    def held(offset, line):
        gate.wait(spin=True)
        yield "lines", 1

    job = background(run, cluster, only_on("dn1"), "/line", mapper=held, reducer=total)
    task = gate.pid_on("dn1")
    cluster.slow("dn1", 1000)
    eventually(lambda: is_frozen(task))
    gate.open()
    cluster.slow("dn1", 1)

    assert_counted_once(cluster, job.result(), 1)
    assert history_in(cluster)["nodes"]["dn1"]["slow_factor"] == 1000


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_a_frozen_program_ends_with_its_driver(cluster, tmp_path, number):
    (script := tmp_path / "spin.sh").write_text(f"touch {tmp_path}/dn1.$$; while :; do :; done")
    slots = [f"-D{name}={value}" for name, value in only_on("dn1").items()]
    paths = ["-input", "/line", "-output", "/out", "-mapper", f"sh {script}"]
    command = ["mapred", "streaming", *slots, *paths]
    with subprocess.Popen(command, env=cluster.env, stderr=subprocess.DEVNULL) as driver:
        try:
            program = Gate(tmp_path).pid_on("dn1")
            cluster.slow("dn1", 1000)
            eventually(lambda: is_frozen(program))
            worker = os.getpgid(program)
        finally:
            driver.send_signal(number)

    eventually(lambda: not (is_running(program) or is_running(worker)))
    eventually(lambda: not os.listdir(f"{cluster.home.path}/scratch"))


@pytest.mark.slow
def test_a_stock_example_runs_on_the_nodes(cluster):
    command = ["hadoop", "jar", "hadoop-mapreduce-examples.jar", "pi", "4", "100"]
    done = subprocess.run(command, env=cluster.env, check=True, capture_output=True)

    assert b"Estimated value of Pi is 3.17" in done.stdout
    assert {node_of(attempt) for attempt in attempts_in(cluster)} <= {"dn1", "dn2", "dn3", "dn4"}


def test_status_shows_slots_and_slowdowns(cluster):
    def minidoop(*arguments):
        command = [Path(sys.executable).with_name("minidoop"), *arguments]
        return subprocess.check_output(command, env=cluster.env, text=True)

    assert minidoop("node", "slow", "dn2", "--factor", "2.5") == (
        "Tasks on dn2 now run 2.5 times slower\n"
    )
    _, dn1, dn2, *_ = minidoop("status").splitlines()
    assert dn1.endswith("  1 slot")
    assert dn2.endswith("  1 slot, 2.5 times slower")
    nodes = json.loads(minidoop("status", "--json"))["datanodes"]
    assert [(node["slots"], node["slowdown"]) for node in nodes[:2]] == [(1, 1), (1, 2.5)]


@pytest.mark.parametrize(
    "node, factor, message",
    [
        ("dn1", 0.5, "from 1 to 1000"),
        ("dn1", float("nan"), "from 1 to 1000"),
        ("dn1", 1001, "from 1 to 1000"),
        ("namenode", 2, "runs no tasks"),
        ("dn9", 2, "No node is named dn9"),
    ],
)
def test_a_bad_slowdown_is_refused(cluster, node, factor, message):
    with pytest.raises((SettingError, OSError), match=message):
        cluster.slow(node, factor)


@pytest.mark.parametrize("slots", [-1, "many", 65])
def test_a_bad_number_of_slots_is_refused(slots):
    with pytest.raises(SettingError, match=SLOTS), LocalCluster(settings={SLOTS: slots}):
        pass
