"""The scheduler's decisions, on a fake clock."""

import random

import pytest

from mapreduce.scheduling.scheduler import Scheduler
from mapreduce.scheduling.slots import Slot
from mapreduce.scheduling.tasks import MIN_LOCALITY_WAIT_S, Policy, TaskState

SLOTS = [Slot(host, frozenset({host})) for host in ("a", "b", "c")]
RACKS = {"a": "/1", "b": "/1", "c": "/2", "gone": "/2"}


def scheduler_for(hosts, reducers=0, attempts=4, percent=0):
    maps = [TaskState("map", n, 100, [host], [RACKS[host]]) for n, host in enumerate(hosts)]
    policies = dict.fromkeys(("map", "reduce"), Policy(attempts, True, percent))
    return Scheduler("job_1_0001", maps, reducers, policies, timeout_s=600)


def placements(attempts):
    return [(attempt.task.index, attempt.slot.name, attempt.locality) for attempt in attempts]


def test_maps_go_to_their_data_then_its_rack_then_anywhere():
    scheduler = scheduler_for(["a", "b", "c", "a", "a"])
    first = scheduler.assign(SLOTS, 0)
    assert placements(first) == [(n, host, "data-local") for n, host in enumerate("abc")]
    scheduler.succeeded(first[1], 0)
    scheduler.succeeded(first[2], 0)
    assert scheduler.assign(SLOTS, 0) == []
    assert placements(scheduler.assign(SLOTS, MIN_LOCALITY_WAIT_S)) == [
        (3, "b", "rack-local"),
        (4, "c", "other"),
    ]


@pytest.mark.parametrize(("map_s", "wait_s"), [(0.5, 1), (2, 2), (60, 3)])
def test_a_slot_waits_for_local_work_about_as_long_as_a_map_takes(map_s, wait_s):
    scheduler = scheduler_for("aab")
    _, quick = scheduler.assign(SLOTS[:2], 0)
    scheduler.succeeded(quick, map_s)
    assert next(n for n in range(9) if scheduler.assign(SLOTS[:2], map_s + n)) == wait_s


def test_nobody_waits_for_a_host_that_has_no_worker():
    assert placements(scheduler_for(["gone"]).assign(SLOTS, 0)) == [(0, "a", "other")]


def test_a_straggler_gets_one_rival_and_the_first_to_finish_wins():
    scheduler = scheduler_for(["a", "b"])
    quick, slow = scheduler.assign(SLOTS, 0)
    scheduler.succeeded(quick, 10)
    assert scheduler.assign(SLOTS, 15) == []
    (rival,) = scheduler.assign(SLOTS, 25)
    assert (rival.task, rival.speculative) == (slow.task, True)
    assert scheduler.assign(SLOTS, 100) == []
    assert scheduler.succeeded(rival, 101) == [slow]


def test_a_slow_task_that_is_nearly_done_is_left_alone():
    scheduler = scheduler_for(["a", "b"])
    quick, slow = scheduler.assign(SLOTS, 0)
    scheduler.succeeded(quick, 10)
    scheduler.progressed(slow, 0.9, 25)
    assert scheduler.assign(SLOTS, 25) == []


@pytest.mark.parametrize("seed", range(30))
def test_every_task_ends_with_one_winner_whatever_happens(seed):
    chance = random.Random(seed)
    scheduler = scheduler_for(chance.choices(list(RACKS), k=12), reducers=3, attempts=1000)
    for now_s in range(10_000):
        if scheduler.finished:
            break
        for attempt in scheduler.assign(SLOTS, now_s):
            assert attempt.task.kind == "map" or scheduler.is_done("map")
        running = list(scheduler.running.values())
        assert len({attempt.slot for attempt in running}) == len(running)
        if not running:
            continue
        attempt, luck = chance.choice(running), chance.random()
        if luck < 0.1:
            assert scheduler.failed(attempt, now_s)
        elif luck < 0.15 and (done := chance.choice(scheduler.tasks("map")).winner):
            assert scheduler.failed(done, now_s)
        elif luck < 0.5:
            for rival in scheduler.succeeded(attempt, now_s):
                scheduler.killed(rival, now_s)
    for task in scheduler.tasks("reduce"):
        assert [attempt for attempt in task.attempts if attempt.state == "SUCCEEDED"] == [
            task.winner
        ]


def finish(scheduler, slots=SLOTS, checksum=0):
    for attempt in (attempts := scheduler.assign(slots, 0)):
        scheduler.succeeded(attempt, 0, checksum)
    return attempts


def lose_output(scheduler, attempt):
    """Return the numbers of the maps that must run again."""
    assert scheduler.output_lost(attempt)
    assert scheduler.failed(attempt, 0)
    assert not scheduler.output_lost(attempt)
    return [task.index for task in scheduler.tasks("map") if task.waiting]


def test_a_host_that_loses_output_twice_has_all_its_maps_redone():
    scheduler = scheduler_for(["a", "a", "a", "b"], reducers=1)
    (first, _), (second,), _ = (finish(scheduler) for _ in range(3))
    assert lose_output(scheduler, first) == [0]
    assert lose_output(scheduler, second) == [0, 1, 2]


def test_so_has_a_host_that_has_left():
    scheduler = scheduler_for(["a", "a", "b"], reducers=1)
    (first, _), _ = finish(scheduler), finish(scheduler)
    scheduler.assign(SLOTS[1:], 0)
    assert lose_output(scheduler, first) == [0, 1]


@pytest.mark.parametrize(("checksum", "restarted"), [(7, False), (8, True)])
def test_a_map_that_gives_other_output_restarts_the_reducers(checksum, restarted):
    scheduler = scheduler_for(["c"], reducers=2)
    (lost,) = finish(scheduler, checksum=7)
    done, running = scheduler.assign(SLOTS, 0)
    scheduler.succeeded(done, 0)
    lose_output(scheduler, lost)
    (rerun,) = scheduler.assign(SLOTS, 0)
    assert scheduler.succeeded(rerun, 0, checksum) == [running] * restarted
    assert done.task.waiting == restarted


def test_idle_slots_are_left_alone_until_something_changes(monkeypatch):
    scheduler = scheduler_for(["a", "a"])
    scheduler.assign(SLOTS, 0)
    monkeypatch.setattr(scheduler, "_next", lambda *_: pytest.fail("a slot was offered work again"))
    assert scheduler.assign(SLOTS, 1) == []


def test_a_backup_never_goes_to_the_stragglers_own_node():
    slots = [Slot(name, frozenset({name[0]})) for name in ("a1", "a2", "b1")]
    scheduler = scheduler_for(["a", "a", "b"])
    slow, quick, other = scheduler.assign(slots, 0)
    scheduler.succeeded(quick, 1)
    scheduler.progressed(other, 0.99, 10)
    assert scheduler.assign(slots, 10) == []
    scheduler.succeeded(other, 10)
    assert placements(scheduler.assign(slots, 20)) == [(slow.task.index, "b1", "rack-local")]


def test_a_backup_goes_beside_its_data_if_it_can():
    scheduler = scheduler_for("ab")
    scheduler.tasks("map")[0].hosts = ["a", "c"]
    scheduler.succeeded(scheduler.assign(SLOTS[:2], 0)[1], 1)
    assert placements(scheduler.assign(SLOTS, 10)) == [(0, "c", "data-local")]


@pytest.mark.parametrize(("backup_wins", "places"), [(True, "bca"), (False, "abc")])
def test_a_node_that_has_lost_to_a_backup_is_the_last_to_get_a_reducer(backup_wins, places):
    scheduler = scheduler_for("ab", reducers=3)
    slow, quick = scheduler.assign(SLOTS, 0)
    scheduler.succeeded(quick, 1)
    (backup,) = scheduler.assign(SLOTS, 10)
    scheduler.killed(*scheduler.succeeded(backup if backup_wins else slow, 11), 11)
    assert [attempt.slot.name for attempt in scheduler.assign(SLOTS, 11)] == list(places)


def test_a_node_that_has_lost_to_a_backup_gets_none():
    scheduler = scheduler_for("abc")
    scheduler.succeeded(scheduler.assign(SLOTS, 0)[2], 1)
    (backup,) = scheduler.assign(SLOTS, 10)
    scheduler.killed(*scheduler.succeeded(backup, 11), 11)
    assert scheduler.assign(SLOTS[:2], 11) == []
    assert placements(scheduler.assign(SLOTS, 11)) == [(1, "c", "other")]


def test_on_one_machine_a_backup_takes_any_slot():
    slots = [Slot(name, frozenset({"a"})) for name in ("a1", "a2")]
    scheduler = scheduler_for(["a", "a"])
    scheduler.succeeded(scheduler.assign(slots, 0)[1], 1)
    assert placements(scheduler.assign(slots, 10)) == [(0, "a2", "data-local")]


def test_a_slot_knows_its_rack_though_its_node_holds_no_input():
    slots = [Slot("new", frozenset({"new"}), "/1")]
    assert placements(scheduler_for(["a"]).assign(slots, 0)) == [(0, "new", "rack-local")]


@pytest.mark.parametrize(("reducers", "redone"), [(1, [0]), (0, [])])
def test_a_lost_node_takes_its_attempts_and_its_map_output(reducers, redone):
    scheduler = scheduler_for(["a", "b", "c", "a"], reducers)
    finish(scheduler)
    running = scheduler.assign(SLOTS, 0)
    assert scheduler.nodes_lost({"a"}) == running
    assert [task.index for task in scheduler.tasks("map") if task.waiting] == redone


@pytest.mark.parametrize(("percent", "goes_on"), [(33, False), (34, True)])
def test_a_job_may_go_on_without_some_of_its_maps(percent, goes_on):
    scheduler = scheduler_for("abc", reducers=1, attempts=1, percent=percent)
    *good, bad = scheduler.assign(SLOTS, 0)
    for attempt in good:
        scheduler.succeeded(attempt, 0)
    assert scheduler.assign(SLOTS, 0) == []
    assert scheduler.failed(bad, 0) == bad.task.given_up == goes_on
    assert len(finish(scheduler)) == scheduler.finished == goes_on


def test_a_map_that_reducers_may_have_read_is_never_given_up():
    scheduler = scheduler_for("a", reducers=1, attempts=2, percent=100)
    lose_output(scheduler, *finish(scheduler))
    assert not scheduler.failed(*scheduler.assign(SLOTS, 0), 0)


@pytest.mark.parametrize(("working_s", "backed_up_s"), [(5, 8), (None, 11)])
def test_start_up_counts_as_slowness_only_if_it_hangs(working_s, backed_up_s):
    scheduler = scheduler_for("ab")
    quick, slow = scheduler.assign(SLOTS, 0)
    quick.working_s, slow.working_s = 4, working_s
    scheduler.succeeded(quick, 5)
    assert [now_s for now_s in range(5, 20) if scheduler.assign(SLOTS, now_s)] == [backed_up_s]


@pytest.mark.parametrize(("progress", "backups"), [(0, 0), (0.2, 1), (0.5, 0)])
def test_an_attempt_that_is_known_to_be_far_behind_is_backed_up_early(progress, backups):
    scheduler = scheduler_for("ab")
    quick, slow = scheduler.assign(SLOTS, 0)
    scheduler.succeeded(quick, 10)
    scheduler.progressed(slow, progress, 11)
    assert len(scheduler.assign(SLOTS, 11)) == backups
