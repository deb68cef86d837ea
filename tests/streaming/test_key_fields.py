import itertools
import json
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapreduce import Batch, Column, Text
from mapreduce.records import arrays
from mapreduce.shuffle import key_fields
from mapreduce.shuffle.key_fields import KeyFieldBasedComparator, KeyFieldBasedPartitioner
from minidoop.config import Configuration, SettingError

VECTORS = json.loads((Path(__file__).parents[1] / "data/vectors/partitions.json").read_text())


def cases(name):
    return pytest.mark.parametrize(
        "case", VECTORS[name], ids=lambda case: f"{case['name']} {case['spec']}"
    )


def settings(spec, separator):
    options = key_fields.COMPARATOR_OPTIONS, key_fields.PARTITIONER_OPTIONS
    given = dict.fromkeys(options, spec) if spec else {}
    return Configuration({key_fields.SEPARATOR: separator.encode("latin-1").decode(), **given})


def column(keys):
    return Column(Text, arrays.from_bytes([key.encode("latin-1") for key in keys]))


def partitions(keys, conf):
    partitioner, batch = KeyFieldBasedPartitioner(conf), Batch(column(keys), column(keys))
    columns = [partitioner.partition(batch, count).tolist() for count in VECTORS["reducers"]]
    return list(map(list, zip(*columns, strict=True)))


def encoded(keys, spec, separator="\t"):
    comparator = KeyFieldBasedComparator(settings(spec, separator))
    return comparator.encode(column(keys))[0].to_pylist()


def groups(values):
    return [[row for row, it in enumerate(values) if it == value] for value in sorted(set(values))]


@cases("key_field_partitioner")
def test_partitions_are_hadoops(case):
    found = partitions(case["keys"], settings(case["spec"], case["separator"]))
    if not case.get("hadoop_is_wrong"):
        assert found == case["partitions"]
        return
    # Hadoop misplaces the fields after a long separator, so hash the right ones as whole keys.
    ranges = [word[2:].rstrip("nr").split(",") for word in case["spec"].split()]
    rows = [key.split(case["separator"]) for key in case["keys"]]
    wanted = [
        "".join(case["separator"].join(row[int(first) - 1 : int(last)]) for first, last in ranges)
        for row in rows
    ]
    assert found == partitions(wanted, settings("-k1", "\t"))


@cases("key_field_comparator")
def test_order_is_hadoops(case):
    keys, separator = case["keys"], case["separator"]
    found = encoded(keys, case["spec"], separator)
    if case["order"]:
        assert groups(found) == case["order"]
    elif len(separator) > 1:
        tabbed = [key.replace(separator, "\t") for key in keys]
        assert groups(found) == groups(encoded(tabbed, case["spec"]))
    else:
        # Hadoop has no consistent order here; the pairs on which it is sure must hold.
        for one, other in itertools.permutations(range(len(keys)), 2):
            if case["compare"][one][other] + case["compare"][other][one] == "<>":
                assert found[one] <= found[other], (keys[one], keys[other])


@given(st.lists(st.from_regex(r"-?[019]{1,25}(\.[019]{0,25})?", fullmatch=True), min_size=1))
def test_numbers_sort_exactly_however_long(numbers):
    assert groups(encoded(numbers, "-n")) == groups(list(map(Decimal, numbers)))
    assert groups(encoded(numbers, "-nr")) == groups(list(map(Decimal, numbers)))[::-1]


@given(st.lists(st.text("ab:\0", max_size=9), min_size=1), st.sampled_from([":", "::", ":a:"]))
def test_fields_are_those_of_split(keys, separator):
    def fields(key):
        first, second, *_ = [*key.split(separator), ""]
        return len(key) > len(first + separator), second, bool(key), first

    assert groups(encoded(keys, "-k2,2 -k1,1", separator)) == groups(list(map(fields, keys)))


def test_the_old_count_of_partition_fields_beats_the_options():
    conf = settings("-k3,3", ".")
    conf["num.key.fields.for.partition"] = 2
    keys = ["11.12.1", "11.14.2", "11"]
    assert partitions(keys, conf) == partitions(keys, settings("-k1,2", "."))


def test_bytes_that_are_not_utf8_hash_as_java_decodes_them():
    replaced = "a\ufffd".encode().decode("latin-1")
    for spec in ("-k1,1", None):
        conf = settings(spec, "\t")
        assert partitions(["a\xff", "a\xed\xa1"], conf) == partitions([replaced] * 2, conf)


@pytest.mark.parametrize("spec", ["-k", "-kx", "-k1,", "-k1,1b", "-k1,1,1"])
def test_a_bad_range_names_its_setting(spec):
    with pytest.raises(SettingError, match=key_fields.COMPARATOR_OPTIONS):
        KeyFieldBasedComparator(settings(spec, "\t"))
