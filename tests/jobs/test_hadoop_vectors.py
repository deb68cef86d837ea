"""Results recorded from Hadoop."""

import json
from pathlib import Path

import pytest

from mapreduce import Batch, Column, HashPartitioner, Job, hash_partition
from mapreduce.records.writables import BY_NAME
from mapreduce.shuffle.ordering import encode, natural
from mapreduce.shuffle.partitioners import hash_codes
from mapreduce.shuffle.sorting import sorted_groups

ROOT = Path(__file__).parents[2]
VECTORS = ROOT / "tests/data/vectors"
PARTITIONS = json.loads((VECTORS / "partitions.json").read_text())
JOBS = [
    case
    for name in ("default", "wordcount")
    for case in json.loads((VECTORS / f"jobs/{name}.json").read_text())["cases"]
]
# These two measure the shuffle's files, whose format is ours.
PHYSICAL = {"MAP_OUTPUT_MATERIALIZED_BYTES", "REDUCE_SHUFFLE_BYTES"}


def python_key(key, writable):
    if writable.python_type is str:
        return key.encode("latin-1").decode("utf-8", "surrogateescape")
    if writable.python_type is bytes:
        return key.encode("latin-1")
    return float(key) if writable.python_type is float else key


@pytest.mark.parametrize("case", PARTITIONS["hash"], ids=lambda case: case["type"])
def test_keys_hash_sort_and_weigh_as_in_hadoop(case):
    writable, entries = BY_NAME[case["type"]], case["keys"]
    values = [python_key(entry["key"], writable) for entry in entries]
    keys = Column.of(values).converted(writable)

    assert hash_codes(keys).tolist() == [entry["hash"] for entry in entries]
    for place, reducers in enumerate(PARTITIONS["reducers"]):
        expected = [entry["partitions"][place] for entry in entries]
        assert HashPartitioner().partition(Batch(keys, keys), reducers).tolist() == expected
        if writable.name != "FloatWritable":
            assert [hash_partition(value, reducers) for value in values] == expected
    assert keys.serialized_size() == sum(len(entry["serialized"]) for entry in entries)
    expected_groups = [sorted(group) for group in case["order"]]
    if writable.python_type is float:  # Hadoop has -0.0 just before 0.0; here they are one key
        assert list(map(repr, values[:2])) == ["0.0", "-0.0"]
        place = expected_groups.index([1])
        assert expected_groups[place + 1] == [0]
        expected_groups[place : place + 2] = [[0, 1]]
    for column in natural(keys), encode(keys)[0]:
        rows, starts = (array.tolist() for array in sorted_groups(column))
        groups = [rows[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]
        assert groups == expected_groups


def words(offset, line):
    for word in line.encode().split():
        yield word.decode(), 1


def total(word, counts):
    yield word, sum(counts)


@pytest.mark.parametrize("case", JOBS, ids=lambda case: f"{case['job']}, {case['name']}")
def test_job_gives_hadoops_files_and_counters(case, run_anywhere):
    job = {
        "default": Job(),
        "old-default": Job(conf={"mapred.mapper.new-api": False, "mapreduce.job.maps": 1}),
        "wordcount": Job(mapper=words, combiner=total, reducer=total),
    }[case["job"]]
    folder = ROOT / ("examples" if case["input"].startswith("data/") else "tests/data")

    files, counters = run_anywhere(job, (folder / case["input"]).read_bytes(), case["conf"])

    assert files == {name: data.encode("latin-1") for name, data in case["files"].items()}
    expected = {name: value for name, value in case["counters"].items() if name not in PHYSICAL}
    assert {name: counters[name] for name in expected} == expected
    assert len({counters[name] for name in PHYSICAL}) == 1
    assert counters["Bytes Written"] == sum(map(len, files.values()))
