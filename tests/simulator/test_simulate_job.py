"""Described jobs, against closed forms and the bounds that the hardware sets."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator import Limit, simulate_job, sweep_job
from simulator.jobs.sharing import UNHINDERED, fair_speeds

MIB, GIB = 1 << 20, 1 << 30
NO_BACKUPS = {"mapreduce.map.speculative": False, "mapreduce.reduce.speculative": False}
# 40 maps of 10 s on 10 slots, then 10 reducers of 40 s.
PLAIN = {
    "datanodes": 5,
    "slots": 2,
    "replication": 5,
    "block_size": "100m",
    "input_size": "4000m",
    "reducers": 10,
    "map_rate": "10m",
    "reduce_rate": "10m",
    "task_startup": 0,
    "disk_bandwidth": "1p",
    "node_bandwidth": "1p",
    "rack_bandwidth": "1p",
}


def run(**changes):
    return simulate_job(**PLAIN | changes)


CLOSED_FORMS = {  # name: (changes, seconds, limit)
    "waves of maps": ({"map_output_ratio": 0.5}, 40 + 20, Limit.SLOTS),
    "no reducers": ({"reducers": 0}, 40, Limit.SLOTS),
    "one reducer": ({"reducers": 1}, 40 + 400, Limit.TASK_SPEED),
    "a hot key": ({"skew": 5}, 40 + 200, Limit.SKEW),
    "slow starts": ({"task_startup": 100, "job_startup": 7, "job_commit": 2}, 589, Limit.START_UP),
    "cold workers": ({"worker_startup": 100}, 180, Limit.START_UP),
    "one core for two slots": ({"cores": 1}, 160, Limit.CORES),
    # Each node reads 800 MiB, writes 800, sends those, and stores all 4,000 of the output.
    "slow disks": ({"disk_bandwidth": "1m"}, 6400, Limit.DISKS),
    # Each node fetches four fifths of its reducers' 800 MiB.
    "slow nodes' links": (
        {"node_bandwidth": "1m", "reduce_output_ratio": 0},
        80 + 640,
        Limit.NODE_LINKS,
    ),
    "slow racks' links": (
        {"racks": 5, "rack_bandwidth": "1m", "reduce_output_ratio": 0},
        80 + 640,
        Limit.RACK_LINKS,
    ),
    # Four fifths of the shuffle cross the root, and so does each block of output four times.
    "a slow root": ({"racks": 5, "root_bandwidth": "1m"}, 40 + 3200 + 16_000, Limit.ROOT_LINK),
    "a slow node": ({"slow_nodes": 1, "conf": NO_BACKUPS}, 100 + 400, Limit.STRAGGLER),
}


@pytest.mark.parametrize("changes, seconds, limit", CLOSED_FORMS.values(), ids=list(CLOSED_FORMS))
def test_the_time_and_its_limit_follow_from_the_hardware(changes, seconds, limit):
    outcome = run(**changes)
    assert (outcome.seconds, outcome.limit) == (pytest.approx(seconds, rel=0.01), limit)
    assert outcome.explanation.endswith(".")


@pytest.mark.parametrize(
    "changes, start",
    [
        ({"reducers": 0}, "40 maps take turns in 10 slots."),
        ({"reducers": 10, "fail_nodes": 1}, "40 maps and 10 reducers take turns in 10 slots, of"),
        ({"reducers": 1}, "With 1 reducer for 10 slots,"),
        # The reducer runs for longer than any map, but not on the slow node.
        (
            {"reducers": 1, "slow_nodes": 1, "slow_factor": 20, "map_output_ratio": 0.52}
            | {"reduce_output_ratio": 0, "slots": 20, "conf": NO_BACKUPS, "node_bandwidth": "16m"}
            | {"reduce_rate": "20m"},
            "Slots stand idle while map ",
        ),
    ],
)
def test_the_explanation_names_only_the_tasks_to_blame(changes, start):
    assert run(**changes).explanation.startswith(start)


def test_a_resource_gives_the_modest_what_they_want_and_divides_the_rest():
    used, loads = np.array([[0, 1]] * 4), np.array([[0.1, 0], [1, 0], [1, 0], [0, 0.5]])
    speeds, bottlenecks = fair_speeds(used, loads)
    assert speeds == pytest.approx([1, 0.45, 0.45, 1])
    assert bottlenecks.tolist() == [UNHINDERED, 0, 0, UNHINDERED]


@pytest.mark.parametrize("seed", range(5))
def test_no_resource_is_overdrawn_and_nobody_is_held_back_by_one_with_room(seed):
    rng = np.random.default_rng(seed)
    used, loads = rng.random((200, 100)).argsort()[:, :4], rng.random((200, 4)) ** 3
    speeds, _ = fair_speeds(used, loads)
    drawn = np.bincount(used.ravel(), (loads * speeds[:, None]).ravel())
    assert drawn.max() < 1 + 1e-9
    assert all((speeds > 0.999) | (drawn[used].max(axis=1) > 0.99))


def test_backups_halve_the_time_of_a_job_with_a_slow_node():
    without, with_backups = run(slow_nodes=1, conf=NO_BACKUPS), run(slow_nodes=1)
    assert with_backups.seconds < without.seconds / 2
    backups = [attempt for attempt in with_backups.attempts if attempt.speculative]
    assert len(backups) == with_backups.speculative_attempts == 4
    assert not {attempt.node for attempt in backups} & set(with_backups.slow_nodes)


def test_a_swept_setting_overrides_the_option_that_it_stands_for():
    sweep = sweep_job("mapred.reduce.tasks", [1, 2], **PLAIN)
    assert [outcome.reduces for outcome in sweep.outcomes] == [1, 2]


def test_more_replicas_make_more_maps_local():
    cluster = {"datanodes": 40, "racks": 4, "slots": 1, "input_size": "5g"}
    one, three = sweep_job("replication", [1, 3], **cluster).outcomes
    assert one.data_local_maps < three.data_local_maps <= 40
    assert one.data_local_maps + one.rack_local_maps + one.other_maps == 40


@pytest.mark.parametrize(
    "changes, rerun",
    [
        ({"fail_at": 25}, 4),
        ({}, 4),  # once half of the maps have finished
        ({"fail_at": 60}, 8),
        ({"fail_at": 25, "reducers": 0}, 0),  # their output is in the DFS
    ],
)
def test_a_node_that_dies_takes_its_map_output(changes, rerun):
    outcome = run(fail_nodes=1, **changes)
    (dead,) = outcome.failed_nodes
    assert outcome.rerun_maps == rerun
    assert outcome.seconds > run(reducers=outcome.reduces).seconds
    there = [attempt for attempt in outcome.attempts if attempt.node == dead]
    assert max(attempt.end_s for attempt in there) == pytest.approx(changes.get("fail_at", 20))


def test_workers_that_come_back_take_work_again():
    outcome = run(fail_nodes=2, fail_at=25, restart_after=5, replication=1)
    starts_s = [each.start_s for each in outcome.attempts if each.node in outcome.failed_nodes]
    assert min(start_s for start_s in starts_s if start_s > 25) == 30
    assert outcome.maps_without_input == 0


def test_a_failure_after_the_end_changes_nothing():
    outcome = run(fail_nodes=1, fail_at=90, job_commit=20)
    assert (outcome.seconds, outcome.failed_nodes) == (pytest.approx(100), [])


def test_the_report_says_when_a_real_job_would_lose_its_input(command):
    args = ("simulate", "job", "--datanodes=4", "--input-size=4g", "--fail-at=0", "--fail-nodes=2")
    assert "a real job would fail" in command(*args, "--replication=1")
    assert "a real job would fail" not in command(*args, "--replication=3")


@settings(max_examples=40)
@given(
    st.fixed_dictionaries(
        {"datanodes": st.integers(6, 12), "input_size": st.integers(1, 3 * GIB)},
        optional={
            "racks": st.integers(1, 4),
            "slots": st.integers(1, 3),
            "cores": st.integers(1, 2),
            "replication": st.integers(1, 4),
            "root_bandwidth": st.integers(1, GIB),
            "map_output_ratio": st.floats(0, 3),
            "slow_nodes": st.integers(0, 6),
            "fail_nodes": st.integers(0, 5),
            "fail_at": st.floats(0, 60),
            "restart_after": st.floats(0, 20),
            "seed": st.integers(0, 99),
        },
    ),
    st.integers(0, 8),
)
def test_the_accounts_of_any_job_add_up(options, reducers):
    outcome = simulate_job(reducers=reducers, **options)
    assert sum(outcome.phases.values()) == pytest.approx(outcome.seconds)
    assert sum(outcome.limits.values()) == pytest.approx(outcome.seconds)
    winners = Counter((a.kind, a.task) for a in outcome.attempts if a.state == "SUCCEEDED")
    assert list(winners.values()) == [1] * (outcome.maps + outcome.reduces)
    by_slot = defaultdict(list)
    for attempt in outcome.attempts:
        by_slot[attempt.node, attempt.slot].append(attempt)
    assert all(a.end_s <= b.start_s for row in by_slot.values() for a, b in pairwise(row))
    read = sum(rates.input for rates in outcome.rates) * outcome.rates[0].seconds
    assert read >= 0.999 * options["input_size"]
    if root := options.get("root_bandwidth"):
        assert outcome.bytes_across_racks <= 1 + 1.001 * root * outcome.seconds


def test_bytes_are_counted_where_they_go():
    outcome = run(racks=5, map_output_ratio=0.5)
    assert outcome.shuffle_bytes == 2000 * MIB
    assert outcome.bytes_across_racks == pytest.approx((0.8 + 4) * 2000 * MIB)
    assert run().bytes_across_racks == 0


def test_hadoops_settings_stand_for_options():
    conf = {"mapred.reduce.tasks": 3, "mapreduce.input.fileinputformat.split.maxsize": "32m"}
    outcome = simulate_job(input_size="1g", conf=conf)
    assert (outcome.maps, outcome.reduces) == (32, 3)


@pytest.mark.parametrize(
    "name, published_s",
    [
        ("paper-grep", 150),
        pytest.param("paper-sort", 891, marks=pytest.mark.slow),
        pytest.param("paper-sort-no-backups", 1283, marks=pytest.mark.slow),
        ("paper-sort-killed", 933),
    ],
)
def test_the_papers_jobs_take_about_their_published_times(command, name, published_s):
    outcome = command("simulate", "job", name, "--json")
    assert outcome["seconds"] == pytest.approx(published_s, rel=0.15)
    assert outcome["maps"] == 15_000
    assert "map_rate" in outcome["scenario"]["fitted"]


def test_a_value_that_is_given_is_no_longer_called_fitted(command):
    report = command("simulate", "job", "paper-grep", "--input-size=1g", "--map-rate=1m")
    assert "--slow-factor 5" in report
    assert "--map-rate" not in report
    assert "from the published" not in report


def test_a_seed_fixes_the_result(command):
    args = ("simulate", "job", "--input-size=9g", "--racks=4", "--fail-nodes=3", "--json", "--seed")
    assert command(*args, 1) == command(*args, 1) != command(*args, 2)


def test_the_report_names_the_limit_and_what_it_ignores(command, tmp_path):
    page = tmp_path / "job.html"
    report = command("simulate", "job", "--input-size=9g", "--skew=50", "-Da.b=1", "--html", page)
    assert "Limited by skew. One reduce task has 50.0 times the mean" in report
    assert "Not modelled  a.b" in report
    assert "<svg" in page.read_text("utf-8")


def test_a_sweep_has_a_row_for_each_value(command, tmp_path):
    args = ("simulate", "job", "--datanodes=3", "--reducers=0", "--sweep", "input-size=1g,2g")
    assert [each["maps"] for each in command(*args, "--json")["outcomes"]] == [8, 16]
    table = command(*args, "--html", tmp_path / "sweep.html")
    assert [line.split()[0] for line in table.splitlines()] == ["input-size", "1g", "2g"]
    assert "<svg" in (tmp_path / "sweep.html").read_text("utf-8")


@pytest.mark.parametrize(
    "option, message",
    [
        ("--slots=1001", "Bad --slots 1001: expected 1 to 1000"),
        ("--fail-nodes=100", "Bad --fail-nodes 100: expected 0 to 99"),
        ("--fail-racks=1", "Bad --fail-racks 1: expected 0, since one of the --racks must be left"),
        ("--slow-factor=nan", "Bad --slow-factor nan: expected 1 to 1000000"),
        ("--map-rate=0", "Bad --map-rate 0: expected"),
        ("--input-size=lots", "Bad --input-size 'lots': expected a size such as 64m or 1t"),
        ("--input-size=1p", "The input makes 8,388,608 maps, and a simulated job may have 200,000"),
        ("--sweep=slots=1,x", "Bad --slots 'x': expected a whole number"),
        ("--sweep=colour=1,2", "No option --colour: expected one of --datanodes, "),
        ("--sweep=a.b=1,2", "Bad --sweep a.b: the simulator does not model that setting"),
        ("--sweep=seed=" + ",".join("1" * 21), "Bad --sweep of 21 values: expected 1 to 20"),
        ("-Dmapreduce.map.speculative=perhaps", "Bad value 'perhaps' for mapreduce.map.spec"),
        ("paper", "Bad job 'paper': expected a job's id, or one of paper-grep, "),
    ],
)
def test_an_impossible_job_gets_one_line(command, option, message):
    (line,) = command("simulate", "job", option, status=1).splitlines()
    assert line.startswith(f"simulate: {message}")
