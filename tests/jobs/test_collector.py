"""Pairs come out of the collector as they went in, whichever way they took through it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import RecordError
from mapreduce.records import Collector
from mapreduce.records.batch import BATCH_BYTES

ITEMS = [
    *("a", "\ud800", "long" * 300, b"a", 1, 2**70, True, 1.0, None, [1], "ab"),
    *(("a", 1), ("a", True), ("a", 2**70), ["a", 1], ("a",), ("a", 1, 2), ("a", (1,)), ()),
]
items = st.sampled_from(ITEMS)
runs = st.tuples(items, items, st.integers(1, 90), st.sampled_from(["yield", "yield", "write"]))


@settings(max_examples=150)
@given(st.lists(runs, max_size=6))
def test_runs_of_like_pairs_keep_their_types_and_order(runs):
    batches = []
    collector = Collector(batches.append)

    def mapper():
        for key, value, count, way in runs:
            for _ in range(count):
                if way == "write":
                    collector.write(key, value)
                else:
                    yield key, value

    collector.collect(mapper())
    collector.flush()

    expected = [(key, value) for key, value, count, _ in runs for _ in range(count)]
    assert repr([pair for batch in batches for pair in batch.pairs()]) == repr(expected)


def after_many_like(pair, rest):
    def pairs():
        yield from [pair] * 100
        yield from rest

    return list(Collector.batches(pairs()))


def test_a_list_among_scalars_is_kept_as_it_was_when_yielded():
    def changing():
        yield "k", (shared := [1], 1)
        shared.clear()

    assert list(after_many_like(("k", (1, 1)), changing())[-1].pairs())[-1] == ("k", ([1], 1))


@pytest.mark.parametrize("wrong", ["ab", ("a",), ("a", "b", "c"), None])
def test_what_is_no_pair_is_refused_after_many_that_are(wrong):
    with pytest.raises(RecordError, match=r"Expected a \(key, value\) pair"):
        after_many_like(("a", "b"), [wrong])


def test_batches_stay_small_when_a_field_grows():
    batches = after_many_like(("k", ("", 1)), [("k", ("x" * 100_000, 1))] * 60)
    assert max(batch.nbytes for batch in batches) < 2 * BATCH_BYTES
