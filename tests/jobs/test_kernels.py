"""The vectorised kernels, against plain Python."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import Batch, Column, Descending, RecordError
from mapreduce.records import Collector, arrays
from mapreduce.shuffle import merging
from mapreduce.shuffle.ordering import encode_values
from mapreduce.shuffle.partitioners import hash_bytes
from mapreduce.shuffle.sorting import sorted_rows

awkward_bytes = st.lists(st.sampled_from([b"\0", b"\1", b"a", b"\xff", b"a" * 7]), max_size=5).map(
    b"".join
)
longs = st.integers(-(2**63), 2**63 - 1)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


def stable_order(keys):
    return sorted(range(len(keys)), key=keys.__getitem__)


@given(st.sampled_from([anything, longs, st.text(), st.tuples(scalars, st.text())]), st.data())
def test_what_goes_into_a_column_comes_out(kind, data):
    values = data.draw(st.lists(kind, min_size=1, max_size=8))
    column = Column.concat([Column.of(values[:1]), Column.of(values)])[1:]
    assert repr(column.to_list()) == repr(values)


@given(st.lists(st.binary(), min_size=1))
def test_any_bytes_survive_as_text(items):
    assert arrays.from_text(arrays.to_text(arrays.from_bytes(items))).to_pylist() == items


@given(st.lists(awkward_bytes, min_size=1) | st.lists(longs | st.integers(0, 3), min_size=1))
def test_sort_is_right_and_stable(keys):
    assert sorted_rows(Column.of(keys).array).tolist() == stable_order(keys)


@pytest.mark.parametrize("distinct", [50, 50_000])
def test_large_sort_with_shared_prefixes(distinct):
    chance = random.Random(distinct)
    keys = [
        b"http://%d/same/%d" % (chance.randrange(3), chance.randrange(distinct))
        for _ in range(20_000)
    ]
    assert sorted_rows(arrays.from_bytes(keys)).tolist() == stable_order(keys)


@settings(max_examples=40)
@given(st.binary(max_size=30), st.lists(awkward_bytes, min_size=1), st.none() | awkward_bytes)
def test_many_strings_that_differ_in_few_bits(start, ends, rare):
    keys = [start + end for end in ends] * (5000 // len(ends))
    keys[1] = keys[1] if rare is None else rare  # which a sample misses
    assert sorted_rows(arrays.from_bytes(keys)).tolist() == stable_order(keys)


@given(st.lists(st.tuples(awkward_bytes, st.lists(longs, max_size=2).map(tuple)), min_size=1))
def test_encoded_tuples_sort_as_python_sorts_them(keys):
    encoded = encode_values(keys)[0].to_pylist()
    assert stable_order(encoded) == stable_order(keys)
    backwards = encode_values([Descending(key) for key in keys])[0].to_pylist()
    assert [keys[row] for row in stable_order(backwards)] == sorted(keys, reverse=True)


def test_a_string_of_two_letters_is_never_taken_for_a_pair():
    with pytest.raises(RecordError, match="got 'NL'"):
        list(Collector.batches([("NL", "x"), "NL"]))


def test_hashes_of_strings_that_cross_the_working_window():
    chance = random.Random(0)
    items = [chance.randbytes(size) for size in (0, 5, 600_000, 0, 3, 186_424, 0, 7, 0)]

    def java_hash(data):
        code = 1
        for byte in memoryview(data).cast("b"):
            code = (31 * code + byte) % 2**32
        return code

    hashes = hash_bytes(arrays.from_bytes([b"sliced away", *items])[1:])
    assert hashes.view(np.uint32).tolist() == list(map(java_hash, items))


@given(st.lists(st.lists(st.integers(0, 6), min_size=1), min_size=1), st.integers(1, 4))
def test_merge_is_a_stable_sort_of_its_runs(runs, rows):
    runs = [[(key, f"{n}.{i}") for i, key in enumerate(sorted(run))] for n, run in enumerate(runs)]

    def batches(run):
        for start in range(0, len(run), rows):
            yield Batch(*map(Column.of, zip(*run[start : start + rows], strict=True)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merging, "BATCH_BYTES", 60)
        merged = [
            pair for batch in merging.merge(list(map(batches, runs))) for pair in batch.pairs()
        ]
    assert merged == sorted((pair for run in runs for pair in run), key=lambda pair: pair[0])
