"""Recorded jobs: a real one, and histories written out so that the right answer is known."""

import json
import time
from pathlib import Path

import pytest

from mapreduce import Job
from mapreduce.counters import Counter
from simulator import Limit, simulate_job
from simulator.jobs.summary import summary

JOB_ID, EPOCH_MS, MIB = "job_1_0001", 1_700_000_000_000, 1 << 20
MAX_SIZE = "mapreduce.input.fileinputformat.split.maxsize"


def attempt(kind, task, slot, start_s, end_s, *, startup_s=0, cpu_s=0, **details):
    node = slot.partition("/")[0] if "/" in slot else "here"
    split = {"path": "/in", "start": task * MIB, "length": MIB, "hosts": []}
    return {
        "id": f"attempt_{kind}_{task}_{start_s}",
        "kind": kind,
        "task": task,
        "state": "SUCCEEDED",
        "slot": slot,
        "node": node,
        "started_ms": EPOCH_MS + round(1000 * start_s),
        "working_ms": EPOCH_MS + round(1000 * (start_s + startup_s)),
        "finished_ms": EPOCH_MS + round(1000 * end_s),
        "cpu_ms": round(1000 * cpu_s),
        "input": f"/in:{task * MIB}+{MIB}",
        **({"split": split} if kind == "map" else {}),
        **details,
    }


def waves(maps, slots, seconds, cpu_s=0):
    starts_s = [task // slots * seconds for task in range(maps)]
    return [
        attempt("map", task, f"w{task % slots}", start_s, start_s + seconds, cpu_s=cpu_s)
        for task, start_s in enumerate(starts_s)
    ]


@pytest.fixture
def record(minidoop_home):
    def write(attempts, partition_bytes=(), **fields):
        ended_ms = max(each["finished_ms"] for each in attempts)
        job = dict.fromkeys(("name", "user", "input", "output", "error"), "") | {
            "version": 1,
            "id": JOB_ID,
            "state": "SUCCEEDED",
            "executor": "local",
            "started_ms": EPOCH_MS,
            "updated_ms": ended_ms,
            "finished_ms": ended_ms,
            "maps": len({each["task"] for each in attempts if each["kind"] == "map"}),
            "reduces": len(partition_bytes),
            "map_progress": 1,
            "reduce_progress": 1,
            "counters": {},
            "partition_bytes": list(partition_bytes),
            "attempts": attempts,
            "cores": 2,
        }
        directory = Path(minidoop_home, "history", JOB_ID)
        directory.mkdir(parents=True)
        (directory / "job.json").write_text(json.dumps(job | fields))

    return write


def seconds(**options):
    return pytest.approx(simulate_job(JOB_ID, **options).seconds, rel=0.015)


def test_tasks_that_sleep_gain_from_more_slots_than_cores(record):
    record(waves(8, slots=2, seconds=10, cpu_s=0.01))
    assert (seconds(), seconds(slots=1), seconds(slots=8)) == (40, 80, 10)


@pytest.mark.parametrize("slots, wall_s", [(1, 10), (2, 10), (4, 20)])
def test_tasks_that_compute_do_not_however_many_were_recorded(record, slots, wall_s):
    record(waves(8, slots, wall_s, cpu_s=9))
    assert (seconds(slots=1), seconds(slots=2), seconds(slots=8)) == (80, 40, 40)
    assert simulate_job(JOB_ID, slots=8).limit == Limit.CORES
    assert seconds(slots=8, cores=8) == 10


def test_a_worker_starts_once_and_each_task_a_little(record):
    first = attempt("map", 0, "w", 1, 7, startup_s=5)
    record([first, attempt("map", 1, "w", 7, 8.5, startup_s=0.5)], finished_ms=EPOCH_MS + 10_500)
    assert seconds() == 10.5
    assert seconds(input_size="4m") == 10.5 + 2 * 1.5
    assert seconds(block_size="512k") == 10.5 + 2 * 0.5


def test_starting_a_task_takes_a_core(record):
    record([attempt("map", n, "w", 10 * n, 10 * n + 10, startup_s=2, cpu_s=8) for n in range(8)])
    assert (seconds(slots=8), seconds(slots=8, block_size="512k")) == (40, 48)


def test_the_imports_before_a_workers_second_task_are_paid_once(record):
    spans = [(0, 2, 1), (2, 9, 6), (9, 10.5, 0.5)]
    record([attempt("map", n, "w", a, b, startup_s=s) for n, (a, b, s) in enumerate(spans)])
    assert (seconds(), seconds(input_size="13m")) == (10.5, 10.5 + 10 * 1.5)


@pytest.mark.parametrize(
    "keys, options, shuffled_mib, written_mib",
    [  # Each of 4 maps combines 400 records into 100, and the 4 MiB that they leave give 1.
        (100, {}, 4, 1),
        (100, {"block_size": "2m"}, 2, 1),
        (100, {"block_size": "512k"}, 8, 1),
        (100, {"block_size": "64k"}, 16, 1),  # with nothing left to combine
        (100, {"input_size": "1g", "block_size": "128m"}, 8, 1),
        (200, {"block_size": "256k"}, 8, 1),
        (200, {"input_size": "16m"}, 16, 2),
        (400, {"block_size": "256k"}, 4, 1),
        (100, {"block_size": "2m", "map_output_ratio": 3, "reduce_output_ratio": 1}, 12, 12),
    ],
)
def test_a_combiner_does_more_for_larger_splits(record, keys, options, shuffled_mib, written_mib):
    counts = {
        Counter.MAP_OUTPUT_RECORDS: 1600,
        Counter.COMBINE_INPUT_RECORDS: 1600,
        Counter.REDUCE_INPUT_RECORDS: 400,
        Counter.REDUCE_INPUT_GROUPS: keys,
    }
    counters = {"Map-Reduce Framework": {each.value[1]: n for each, n in counts.items()}}
    reduce = attempt("reduce", 0, "w0", 1, 2, output_bytes=MIB)
    record([*waves(4, 4, 1), reduce], [4 * MIB], counters=counters)
    outcome = simulate_job(JOB_ID, **options)
    assert outcome.shuffle_bytes == shuffled_mib * MIB
    assert outcome.scenario.reduce_output_ratio == pytest.approx(written_mib / shuffled_mib)


def test_the_report_warns_when_short_tasks_are_carried_to_a_larger_input(record):
    record(waves(2, 2, 0.01))
    assert "Caution" not in summary(simulate_job(JOB_ID))
    assert "too short" in summary(simulate_job(JOB_ID, input_size="1g"))["Caution"]


def test_a_slow_part_of_the_input_stays_slow_in_other_splits(record):
    record([attempt("map", 0, "a", 0, 80), attempt("map", 1, "b", 0, 8)])
    assert seconds(slots=4, conf={MAX_SIZE: "512k"}) == 40
    assert seconds(conf={MAX_SIZE: "2m"}) == 88


def test_splits_of_different_sizes_show_the_time_that_any_task_takes(record):
    short = {"path": "/in", "start": MIB, "length": MIB // 4, "hosts": []}
    record([attempt("map", 0, "w", 0, 9), attempt("map", 1, "w", 9, 15, split=short)])
    assert seconds(block_size="256k") == 5 * (5 + 1)


@pytest.mark.parametrize("reducers, reduce_s", [(4, 70), (2, 80), (1, 100), (40, 61)])
def test_a_frequent_key_cannot_be_spread_over_more_reducers(record, reducers, reduce_s):
    shares = [70, 10, 10, 10]
    reduces = [attempt("reduce", n, f"w{n}", 1, 1 + share) for n, share in enumerate(shares)]
    record(waves(4, 4, 1) + reduces, [share * MIB for share in shares])
    assert seconds(reducers=reducers, slots=40) == 1 + reduce_s


def test_a_replay_includes_the_attempts_that_failed(record):
    record([attempt("map", 0, "w", 0, 4, state="FAILED"), attempt("map", 0, "w", 4, 10)])
    assert seconds() == 10


def test_a_replay_has_the_recorded_slow_node_and_another_cluster_has_not(record):
    nodes = {f"dn{n}": {"rack": "/r", "slots": 1, "slow_factor": f} for n, f in ((1, 1), (2, 10))}
    quick = attempt("map", 0, "dn1/1", 0, 10, startup_s=0.2)
    attempts = [quick, attempt("map", 1, "dn2/1", 0, 100, startup_s=0.1)]
    settings = {"mapreduce.map.speculative": "false"}
    record(attempts, nodes=nodes, settings=settings, executor="datanodes")
    assert simulate_job(JOB_ID).slow_nodes == ["dn2"]
    assert (seconds(), seconds(slow_nodes=0), seconds(datanodes=2)) == (100, 10, 10)
    # The straggler starts up, works for the usual time, and then its backup does.
    assert seconds(conf={"mapreduce.map.speculative": True}) == 2 + 9.8 + 9.8


def test_the_wait_before_a_backup_is_not_taken_for_start_up(record):
    straggler = attempt("map", 0, "w0", 0, 4, state="KILLED")
    backup = attempt("map", 0, "w1", 3, 4, speculative=True)
    record([straggler, attempt("map", 1, "w1", 0, 2.5), backup])
    assert simulate_job(JOB_ID).scenario.task_startup == 0


def test_a_sample_is_carried_to_a_large_input_in_ordinary_blocks(record):
    record([*waves(2, 2, 1), attempt("reduce", 0, "w0", 1, 2)], [MIB])
    outcome = simulate_job(JOB_ID, datanodes=200, racks=5, input_size="64g", reducers=50)
    assert (outcome.maps, outcome.shuffle_bytes) == (512, 32 << 30)


def test_a_history_from_an_earlier_version_is_replayed(record):
    newer = ("node", "split", "working_ms", "cpu_ms")
    attempts = [*waves(4, 2, 10), attempt("reduce", 0, "w0", 20, 25)]
    record([{k: v for k, v in each.items() if k not in newer} for each in attempts], [0])
    assert (seconds(), seconds(block_size="512k", slots=8)) == (25, 10)


def test_only_a_job_that_succeeded_is_replayed(record, command):
    record(waves(1, 1, 1), state="FAILED")
    assert "is FAILED: only a job that succeeded" in command("simulate", "job", JOB_ID, status=1)


def doze(offset, line):
    time.sleep(0.02)
    yield line, 1


def test_a_real_job_is_replayed_as_it_was_recorded(minidoop_home, tmp_path, command):
    (tmp_path / "in").write_text("".join(f"{number:03}\n" for number in range(24)))
    conf = {"fs.defaultFS": "file:///", MAX_SIZE: 16, "mapreduce.local.map.tasks.maximum": 1}
    Job(mapper=doze, conf=conf).run(tmp_path / "in", tmp_path / "out", verbose=False)
    (path,) = Path(minidoop_home, "history").glob("*/job.json")
    job = json.loads(path.read_text())
    outcome = command("simulate", "job", job["id"], "--json")
    assert (outcome["maps"], outcome["reduces"], outcome["data_local_maps"]) == (6, 1, 6)
    assert outcome["shuffle_bytes"] == sum(job["partition_bytes"])
    # In one slot the attempts' times simply add up, however busy this machine was.
    recorded_s = (job["finished_ms"] - job["started_ms"]) / 1000
    assert outcome["seconds"] == pytest.approx(recorded_s, rel=0.03)
