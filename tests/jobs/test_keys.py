"""Keys sort and group as in Python, whatever the cut of the input and the number of reducers."""

import datetime as dt
import enum
import uuid
from collections import namedtuple
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import Column, Descending, Job, JobError, hash_partition
from mapreduce.shuffle.ordering import encode_values
from mapreduce.shuffle.partitioners import hash_codes

SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"
Point = namedtuple("Point", "x y")


class Word(str):
    __slots__ = ()


class Caseless(str):
    __slots__ = ()
    __hash__ = None

    def __eq__(self, other):
        return self.lower() == other.lower()


class Size(enum.IntEnum):
    SMALL = 1
    LARGE = 2


class Fruit(enum.StrEnum):
    FIG = "fig"


class Suit(enum.Enum):
    SPADES = "s"
    CLUBS = 0


@dataclass(frozen=True, order=True)
class User:
    id: int
    note: str = field(default="", compare=False)


@dataclass(frozen=True)
class Item:
    id: int


@dataclass(eq=False)
class Unique:
    id: int


def zone(hours):
    return dt.timezone(dt.timedelta(hours=hours))


zones = st.sampled_from([zone(0), zone(-5), zone(5.5)])
noon = dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC)
FAMILIES = [
    st.dates(),
    st.times(),
    st.times(timezones=zones),
    st.datetimes(),
    st.datetimes(timezones=zones) | zones.map(noon.astimezone),
    st.timedeltas(),
    st.decimals(allow_nan=False) | st.sampled_from(["1", "1.00", "-0", "0E3", "-1.0"]).map(Decimal),
    st.uuids(),
    st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0]),
    st.integers(-2, 2) | st.sampled_from(Size),
    st.text("a\0é", max_size=2) | st.sampled_from(["fig", Fruit.FIG, Word("fig"), Word("a")]),
    st.binary(max_size=2) | st.binary(max_size=1).map(bytearray),
    st.booleans(),
    st.tuples(st.booleans(), st.booleans()) | st.builds(Point, st.booleans(), st.booleans()),
    st.lists(st.integers(0, 1), max_size=2),
    st.builds(User, st.integers(0, 2), st.sampled_from("xy")),
]


@st.composite
def key_lists(draw):
    keys = st.none() | draw(st.sampled_from(FAMILIES))
    if draw(st.booleans()):
        keys = st.tuples(st.sampled_from("ab"), keys)
    return draw(st.lists(keys, min_size=1, max_size=8))


def none_first(key):
    if isinstance(key, tuple):
        return True, [none_first(item) for item in key]
    return key is not None, key


def reference(keys, order=none_first):
    """Return each group's first key and rows."""
    rows = sorted(range(len(keys)), key=lambda row: order(keys[row]))
    groups = [list(group) for _, group in groupby(rows, keys.__getitem__)]
    return [(keys[group[0]], group) for group in groups]


def shown(groups):
    return [f"{key!r}\t{rows}" for key, rows in groups]


def joined(key, lists):
    yield key, [row for rows in lists for row in rows]


def show(key, lists):
    yield repr(key), [row for rows in lists for row in rows]


def shuffled(run, keys, rows_per_map=100, **options):
    job = Job(mapper=lambda at, row: [(keys[int(row)], [int(row)])], reducer=show, **options)
    lines = "".join(f"{row:03}\n" for row in range(len(keys)))
    # A split also takes the line that starts at its end.
    return run(job, lines, {SPLIT_SIZE: 4 * rows_per_map - 1, "io.sort.factor": 2})


@settings(max_examples=150)
@given(key_lists())
def test_encoded_keys_sort_and_tie_as_in_python(keys):
    encoded = encode_values(keys)[0].to_pylist()
    by_bytes = [rows for _, rows in reference(encoded)]
    assert by_bytes == [rows for _, rows in reference(keys)]

    backwards = encode_values([Descending(key) for key in keys])[0].to_pylist()
    assert [rows for _, rows in reference(backwards)] == by_bytes[::-1]

    hashes = hash_codes(Column.of(keys)).tolist()
    assert hashes == [hash_codes(Column.of([key]))[0] for key in keys]
    assert all(len({hashes[row] for row in rows}) == 1 for rows in by_bytes)


@settings(max_examples=50)
@given(key_lists(), st.integers(1, 8), st.integers(1, 3), st.sampled_from([None, joined]))
def test_job_equals_sorted_and_groupby(run, keys, rows_per_map, reducers, combiner):
    result = shuffled(run, keys, rows_per_map, reducers=reducers, combiner=combiner)
    for number, part in enumerate(result.parts):
        own = [group for group in reference(keys) if hash_partition(group[0], reducers) == number]
        assert part.decode().splitlines() == shown(own)


@settings(max_examples=40)
@given(
    st.lists(st.text("abB", max_size=3), min_size=1, max_size=10),
    st.sampled_from([None, len, str.lower, Descending]),
    st.sampled_from([None, len, str.lower, lambda key: key[-1:] or None]),
    st.integers(2, 10),
    st.integers(1, 3),
    st.sampled_from([None, joined]),
)
def test_sort_key_orders_and_group_key_groups(
    run, keys, sort_key, group_key, rows_per_map, reducers, combiner
):
    if sort_key is Descending:
        by_key = reference(keys)[::-1]
    else:
        by_key = reference(keys, lambda key: ((sort_key or str)(key), key))
    groups = {}
    for key, rows in by_key:
        groups.setdefault((group_key or str)(key), (key, []))[1].extend(rows)
    expected = shown(groups.values())

    options = {"sort_key": sort_key, "group_key": group_key, "combiner": combiner}
    result = shuffled(run, keys, rows_per_map, reducers=reducers, **options)

    assert sorted(result.lines) == sorted(expected)
    for lines in (part.decode().splitlines() for part in result.parts):
        assert lines == sorted(lines, key=expected.index)


def test_scattered_groups_larger_than_the_buffer_are_gathered(run):
    job = Job(
        batch_mapper=lambda keys, lines: (np.arange(1, 90_000), np.arange(1, 90_000)),
        group_key=lambda key: key % 3,
        reducer=lambda key, values: [(key, list(values) == list(range(key, 90_000, 3)))],
    )
    result = run(job, settings={"io.sort.mb": 1, "io.sort.factor": 2})
    assert result.lines == ["1\ttrue", "2\ttrue", "3\ttrue"]


@pytest.mark.parametrize("combiner", [None, lambda key, counts: [(key, sum(counts))]])
def test_a_rare_none_meets_plain_keys_across_spills(run, combiner):
    def mapper(keys, lines):
        for _ in range(4):
            yield np.arange(-20_000, 20_000) // 10_000, 1
            yield None, 1

    job = Job(batch_mapper=mapper, combiner=combiner, reducer=lambda k, v: [(repr(k), sum(v))])
    result = run(job, settings={"io.sort.mb": 1, "io.sort.factor": 2})
    assert result.lines == ["None\t4", *(f"{key}\t40000" for key in range(-2, 2))]


def test_the_first_key_in_the_input_names_its_group_whichever_file_is_longer(run, tmp_path):
    (source := tmp_path / "in").mkdir()
    (source / "a").write_text("1.0\n")
    (source / "b").write_text("1.000\n")
    job = Job(mapper=lambda at, line: [(Decimal(line), [line])], reducer=joined, conf=run.settings)
    job.run(source, tmp_path / "out", verbose=False)
    assert (tmp_path / "out/part-r-00000").read_text() == "1.0\t['1.0', '1.000']\n"


GROUPS = {  # name: (keys, the rows of each group in order)
    "enums as declared": ([Suit.CLUBS, None, Suit.SPADES, Suit.CLUBS], [[1], [2], [0, 3]]),
    "decimal NaNs": ([Decimal("NaN"), Decimal("Inf"), Decimal("-sNaN")], [[1], [0, 2]]),
    "more digits than the context": ([Decimal(10**40 + 1), Decimal(10**40)], [[1], [0]]),
    "nanoseconds": (
        [pd.Timestamp(1), dt.datetime(1970, 1, 1), np.datetime64(1, "ns"), pd.NaT, pd.Timestamp(0)],
        [[1, 4], [0, 2], [3]],
    ),
    "NumPy's days": ([np.datetime64("2024-02"), dt.date(2024, 2, 1), dt.date.min], [[2], [0, 1]]),
    "spans": (
        [np.timedelta64(-1, "ns"), pd.Timedelta(-1), dt.timedelta(0), np.timedelta64(0, "h")],
        [[0, 1], [2, 3]],
    ),
    "NumPy's fields": ([(np.int8(1), [np.float32(2)]), (1, [2.0])], [[0, 1]]),
}


@pytest.mark.parametrize(("keys", "groups"), GROUPS.values(), ids=GROUPS)
def test_groups(run, keys, groups):
    lines = shuffled(run, keys, rows_per_map=1).lines
    assert [line.split("\t")[1] for line in lines] == list(map(str, groups))


days = [dt.date(2024, 1, 2), None, dt.date(1969, 12, 31)]
moments = [dt.datetime(2024, 1, 1, 9), None, dt.datetime(2024, 1, 1, 8)]
decimals = [Decimal("10.50"), None, Decimal("9.25")]
uuids = [uuid.UUID(int=2), None, uuid.UUID(int=1)]
COLUMNS = {
    "date32": (pa.array(days), days),
    "timestamp": (pa.array(moments), moments),
    "decimal": (pa.array(decimals), decimals),
    "uuid": (pa.array([item and item.bytes for item in uuids], pa.uuid()), uuids),
    "text": (pa.array(["b", None, "a"]), ["b", None, "a"]),
    "struct": (pa.array([{"day": day} for day in days]), [(day,) for day in days]),
    "datetime64[D]": (np.array(days, "M8[D]"), days),
    "datetime64[us]": (np.array(moments, "M8[us]"), moments),
}


@pytest.mark.parametrize(("column", "keys"), COLUMNS.values(), ids=COLUMNS)
def test_a_batch_mappers_keys_are_pythons(run, column, keys):
    job = Job(batch_mapper=lambda at, lines: (column, [[0], [1], [2]]), reducer=show)
    assert run(job).lines == shown(reference(keys))


REFUSED = {  # name: (keys, options, message)
    "numbers": ([1, 1.0], {}, "int and float"),
    "a decimal and an int": ([Decimal(1), 1], {}, "Decimal and int"),
    "two dataclasses": ([User(1), Item(1)], {}, r"User and \S*Item"),
    "a list and a tuple": ([[1], (1,)], {}, "list and tuple"),
    "naive and aware": ([moments[0], noon], {}, "naive datetime and aware datetime"),
    "a day and a moment": ([days[0], moments[0]], {}, "date and naive datetime"),
    "fields under a sort_key": ([(0, 1), (0, "a")], {"sort_key": len}, "int and str, in field 1"),
    "sort keys": ([0, 1], {"sort_key": lambda key: key or "a"}, "str and int"),
    "group keys": ([0, 1], {"group_key": lambda key: key or "a"}, "str and int"),
    "a handwritten __eq__": ([Caseless("a")], {}, "Caseless with its own idea of equality"),
    "equality by identity": ([Unique(1)], {}, "Unique with its own idea of equality"),
}


@pytest.mark.parametrize(("rows_per_map", "reducers"), [(9, 1), (1, 3)])
@pytest.mark.parametrize(("keys", "options", "message"), REFUSED.values(), ids=REFUSED)
def test_unfit_keys_fail_at_any_size(run, keys, options, message, rows_per_map, reducers):
    with pytest.raises(JobError, match=message):
        shuffled(run, keys, rows_per_map, reducers=reducers, **options)


def test_a_scripts_own_classes_are_keys_on_workers(run_on_workers):
    def new_class():
        @dataclass(frozen=True)
        class Key:
            suit: enum.Enum
            note: str = field(compare=False)

        return Key

    suits, key, namesake = enum.Enum("suits", "b a"), new_class(), new_class()
    keys = [key(suits.a, "x"), key(suits.b, "y"), key(suits.a, "z")]
    lines = shuffled(run_on_workers, keys, rows_per_map=1).lines
    assert [line.split("note=")[1] for line in lines] == ["'y')\t[1]", "'x')\t[0, 2]"]

    with pytest.raises(JobError, match="Key #2"):
        shuffled(run_on_workers, [key(suits.a, ""), namesake(suits.a, "")], rows_per_map=1)


def test_a_mapper_on_a_worker_can_parse_dates(run_on_workers):
    # `strptime` imports a module from C, which looks for `__builtins__` in its caller's globals.
    scope = {"__name__": "script", "dt": dt}
    exec("def parse(at, line): yield dt.datetime.strptime(line, '%d.%m.%Y').date(), at", scope)
    result = run_on_workers(Job(mapper=scope["parse"]), "2.1.2024\n1.1.2024\n")
    assert result.lines == ["2024-01-01\t9", "2024-01-02\t0"]
