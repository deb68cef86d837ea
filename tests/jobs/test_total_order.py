"""`total_order=True`: the part files, in turn, are what one reducer would write."""

import os
from collections import defaultdict
from datetime import date
from itertools import chain, groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import Descending, Job, JobError
from mapreduce.shuffle import total_order
from mapreduce.shuffle.key_fields import KeyFieldBasedComparator
from minidoop.config import Configuration
from tests.jobs.exact_output import Pickled, pairs_by_part

SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"
KEYS = {  # each keeps the order of the numbers that it is made from
    "int": lambda number: (number - 20) * 3**30,
    "float": lambda number: number / 4 - 3,
    "text": lambda number: "\0" * number,
    "pair": lambda number: (f"k{number // 10}", number),
    "date": lambda number: date.fromordinal(number + 1),
    "int or None": lambda number: number or None,
}
GROUPS = {
    "none": None,
    "runs": lambda number: number // 7,
    "runs in no order": lambda number: number // 7 * 5 % 7,
    "scattered": lambda number: number % 5,
}
numbers = st.lists(st.integers(0, 49), max_size=60)
split_sizes, reducer_counts = st.integers(30, 200), st.integers(2, 5)


@pytest.fixture(scope="module")
def run_with_small_frames(run):
    """A run has several frames, and fewer samples than records, as on large input."""

    def run_small(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(total_order, "_MIN_FRAME_BYTES", 1)
            patch.setattr(total_order, "_FRAMES_PER_REDUCER", 2)
            patch.setattr(total_order, "_SAMPLES_PER_REDUCER", 2)
            patch.setattr(total_order, "_MAX_CUT_BYTES", 60)
            return run(*arguments)

    return run_small


def listed(key, values):
    yield key, list(values)


@settings(max_examples=50)
@given(
    numbers,
    st.sampled_from(sorted(KEYS)),
    st.booleans(),
    st.sampled_from(sorted(GROUPS)),
    split_sizes,
    reducer_counts,
)
def test_parts_in_turn_equal_a_plain_sort(
    run_with_small_frames, numbers, kind, descends, grouping, split_size, reducers
):
    key_of, group_of = KEYS[kind], GROUPS[grouping]
    number_of = {key_of(number): number for number in range(50)}
    job = Job(
        mapper=lambda offset, line: [(key_of(int(line)), offset // 3)],
        sort_key=Descending if descends else None,
        group_key=group_of and (lambda key: group_of(number_of[key])),
        reducer=listed,
        reducers=reducers,
        total_order=True,
        output_format=Pickled,
    )
    data = "".join(f"{number:2}\n" for number in numbers)
    result = run_with_small_frames(job, data, {SPLIT_SIZE: split_size, "io.sort.factor": 2})

    groups = defaultdict(list)
    for row in sorted(range(len(numbers)), key=numbers.__getitem__, reverse=descends):
        groups[group_of(numbers[row]) if group_of else numbers[row]].append(row)
    expected = [(key_of(numbers[rows[0]]), rows) for rows in groups.values()]
    assert list(chain(*pairs_by_part(result))) == expected
    assert len(result.parts) == reducers
    assert result.counters["Reduce input records"] == len(numbers)


@settings(max_examples=25)
@given(numbers, split_sizes, reducer_counts)
def test_comparators_group_neighbours_across_cuts(
    run_with_small_frames, numbers, split_size, reducers
):
    """The sort is numeric and reversed, and groups are neighbours with the same first digit."""
    job = Job(
        mapper=lambda offset, line: [(line, 1)],
        sort_key=KeyFieldBasedComparator(
            Configuration({"mapreduce.partition.keycomparator.options": "-k1,1nr"})
        ),
        group_key=KeyFieldBasedComparator(
            Configuration({"mapreduce.partition.keycomparator.options": "-k1.1,1.1"})
        ),
        reducer=listed,
        reducers=reducers,
        total_order=True,
        output_format=Pickled,
    )
    result = run_with_small_frames(job, "\n".join(map(str, numbers)), {SPLIT_SIZE: split_size})

    keys = map(str, sorted(numbers, reverse=True))
    groups = [list(group) for _, group in groupby(keys, lambda key: key[0])]
    assert list(chain(*pairs_by_part(result))) == [(g[0], [1] * len(g)) for g in groups]


ROWS = 20_000
SPREADS = {  # the keys of each of four maps
    "even": lambda task, chance: chance.integers(0, 10**9, ROWS),
    "sorted": lambda task, chance: task * ROWS + np.arange(ROWS),
    "skewed": lambda task, chance: chance.lognormal(0, 9, ROWS),
    "one map gives most": lambda task, chance: task + chance.random(9 if task else 4 * ROWS),
}


def sorting(keys_of, **arguments):
    def mapper(offsets, lines):
        for task in map(int, lines.to_pylist()):
            yield keys_of(task, np.random.default_rng(task)), task

    return Job(batch_mapper=mapper, total_order=True, output_format=Pickled, **arguments)


@pytest.mark.parametrize("spread", SPREADS)
def test_parts_are_balanced(run, spread):
    result = run(sorting(SPREADS[spread], reducers=5), "0\n1\n2\n3\n", {SPLIT_SIZE: 2})
    parts = pairs_by_part(result)
    assert list(chain(*parts)) == sorted(chain(*parts))
    assert sum(map(len, parts)) == result.counters["Map output records"]
    assert max(map(len, parts)) < 1.1 * min(map(len, parts))


def test_a_heavy_key_has_a_reducer_and_the_rest_are_shared_out(run):
    job = sorting(
        lambda task, chance: chance.random(ROWS) if task else [0.5] * 9 * ROWS, reducers=5
    )
    sizes = list(map(len, pairs_by_part(run(job, "0\n1\n", {SPLIT_SIZE: 2}))))
    assert sizes[2] >= 9 * ROWS
    assert all(0.2 * ROWS < size < 0.3 * ROWS for size in sizes[:2] + sizes[3:])


def test_a_mapper_runs_once_and_need_not_be_deterministic(run_anywhere, tmp_path):
    calls = tmp_path / "calls"

    def mapper(offset, line, context):
        context.increment("Test", "Calls")
        with calls.open("a") as file:
            file.write("x")
        return [(os.urandom(8), None) for _ in range(1000)]

    job = Job(mapper=mapper, reducers=3, total_order=True, output_format=Pickled)
    result = run_anywhere(job, "a\nb\nc\n", {SPLIT_SIZE: 2})

    parts = [[key for key, _ in part] for part in pairs_by_part(result)]
    assert list(chain(*parts)) == sorted(chain(*parts))
    assert all(900 < len(part) < 1100 for part in parts)
    assert (calls.read_text(), result.counters["Test", "Calls"]) == ("xxx", 3)


def test_cuts_hold_when_a_lost_map_gives_other_keys(run_in_driver, tmp_path):
    def mapper(offset, line, context):
        shift = 50 * int(context.attempt_id.rpartition("_")[2])
        return [(number + shift, None) for number in range(100)]

    def reducer(key, values, context):
        if context.partition == 0 and context.attempt_id.endswith("_0"):
            for path in tmp_path.glob("home/scratch/**/*_m_000000_0.output"):
                path.unlink()
        yield key, None

    job = Job(mapper=mapper, reducer=reducer, reducers=2, total_order=True)
    result = run_in_driver(job)
    assert result.lines == list(map(str, range(50, 150)))
    assert result.parts[0].count(b"\n") < 5


@pytest.mark.parametrize(
    "arguments, message",
    [({"reducers": 0}, "needs reducers"), ({"partitioner": lambda *_: 0}, "takes no partitioner")],
)
def test_what_contradicts_it_is_refused(run, arguments, message):
    with pytest.raises(JobError, match=message):
        run(Job(total_order=True, **arguments))
