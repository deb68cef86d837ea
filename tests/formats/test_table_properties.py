"""Random tables and rows come out as they went in, however they are divided."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import JsonLinesInputFormat, ParquetInputFormat, ParquetOutputFormat
from tests.formats.support import run

DAY_NS = 86_400 * 10**9
LONGS = st.integers(-(2**63), 2**63 - 1) | st.just(-(2**63))
TEXT = st.text(max_size=4) | st.sampled_from(["007", "2020-01-01"])


def decimals(precision, scale):
    digits = st.integers(1 - 10**precision, 10**precision - 1)
    return digits.map(lambda number: Decimal(f"{number}e-{scale}"))


LEAVES = {
    pa.null(): st.none(),
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.uint32(): st.integers(0, 2**32 - 1),
    pa.int64(): LONGS,
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.float64(): st.floats(),
    pa.decimal128(18, 2): decimals(18, 2),
    pa.decimal256(50, 10): decimals(50, 10),
    pa.string(): TEXT,
    pa.large_string(): TEXT,
    pa.dictionary(pa.int32(), pa.string()): TEXT,
    pa.binary(): st.binary(max_size=4),
    pa.binary(2): st.binary(min_size=2, max_size=2),
    pa.date32(): st.integers(-(10**7), 10**7),  # some are beyond Python's years
    pa.time32("ms"): st.integers(0, DAY_NS // 10**6 - 1),
    pa.time64("ns"): st.integers(0, DAY_NS - 1),
    pa.timestamp("ms"): st.integers(-(10**15), 10**15),
    pa.timestamp("ns"): LONGS,
    pa.timestamp("us", "Europe/Oslo"): st.integers(0, 2 * 10**15),
    pa.duration("s"): st.integers(-(10**9), 10**9),
    pa.duration("ns"): LONGS,
}


def fields_of(types):
    def field(name, arrow_type, nullable):
        return pa.field(name, arrow_type, nullable or arrow_type == pa.null())

    names = st.lists(st.sampled_from("zabc山"), min_size=1, max_size=4, unique=True)
    return names.flatmap(
        lambda chosen: st.tuples(
            *(st.builds(field, st.just(n), types, st.booleans()) for n in chosen)
        )
    )


TYPES = st.recursive(
    st.sampled_from(list(LEAVES)),
    lambda inner: st.one_of(
        inner.map(pa.list_),
        inner.map(pa.large_list),
        fields_of(inner).map(pa.struct),
        st.builds(pa.map_, st.sampled_from([pa.string(), pa.int8()]), inner),
    ),
    max_leaves=4,
)


def values_of(field):
    kind = field.type
    if pa.types.is_struct(kind):
        values = st.fixed_dictionaries({each.name: values_of(each) for each in kind})
    elif pa.types.is_map(kind):
        pairs = st.tuples(values_of(kind.key_field), values_of(kind.item_field))
        values = st.lists(pairs, max_size=2)
    elif pa.types.is_nested(kind):
        values = st.lists(values_of(kind.value_field), max_size=2)
    else:
        values = LEAVES[kind]
    return values | st.none() if field.nullable else values


@st.composite
def tables(draw):
    row = pa.field("row", pa.struct(draw(fields_of(TYPES))), nullable=False)
    rows = draw(st.lists(values_of(row), min_size=1, max_size=6))
    table = pa.Table.from_struct_array(pa.array(rows, row.type))
    ids = pa.array([uuid.UUID(int=number).bytes for number in range(len(rows))], pa.uuid())
    return table.append_column("id", pa.array(range(len(rows)), pa.int16())).append_column("u", ids)


def comparable(table):
    """Return the rows in order, with times as their numbers and NaN equal to itself."""

    def plain(scalar):
        if not scalar.is_valid:
            return None
        if isinstance(scalar, pa.StructScalar):
            return list(map(plain, scalar.values()))
        if pa.types.is_nested(scalar.type):
            return list(map(plain, scalar.values))
        return scalar.value if pa.types.is_temporal(scalar.type) else repr(scalar.as_py())

    rows = table.to_struct_array()
    return sorted((row["id"].as_py(), plain(row)) for row in rows)


def read_parts(directory):
    # By row group, because PyArrow cannot read nested dictionaries across them.
    files = map(pq.ParquetFile, sorted(directory.rglob("*.parquet")))
    parts = [file.read_row_group(n) for file in files for n in range(file.num_row_groups)]
    return pa.concat_tables(parts)  # which refuses schemas that differ


def by_row(key, row, reducers):
    """Spread rows over the reducers, though their key is None."""
    return (row["id"] if isinstance(row, dict) else row[-2]) % reducers


JOBS = {
    "identity": {},
    "mapper": {
        "mapper": lambda _, row: [(row["id"], dict(row))],
        "reducer": lambda _, rows: [(None, row) for row in rows],
    },
    "batch mapper": {"batch_mapper": lambda keys, rows: (keys, rows)},
}


@pytest.mark.parametrize("job", JOBS)
@settings(max_examples=40)
@given(tables(), st.sampled_from([0, 1, 3]), st.integers(1, 6), st.booleans())
def test_a_table_passes_through_a_job_unchanged(
    job, tmp_path_factory, table, reducers, step, declare
):
    directory = tmp_path_factory.mktemp("table")
    (directory / "in").mkdir()
    for start in range(0, len(table), step):
        pq.write_table(
            table[start : start + step], directory / f"in/{start}.parquet", row_group_size=2
        )
    expected = read_parts(directory / "in")
    options = {
        "input_format": ParquetInputFormat,
        "output_format": ParquetOutputFormat(expected.schema if declare else None),
        "reducers": reducers or int(job == "mapper"),
        "partitioner": by_row,
    }
    run(directory / "in", directory / "out", {"parquet.block.size": 1}, **options, **JOBS[job])
    found = read_parts(directory / "out")
    assert found.schema == expected.schema
    assert comparable(found) == comparable(expected)


JSON_ROWS = st.fixed_dictionaries(
    {},
    optional={
        "n": st.none() | st.integers(-9, 9) | st.floats(-9, 9),
        "big": st.integers(0, 2**64 - 1),
        "text": st.none() | st.dates().map(dt.date.isoformat),
        "list": st.lists(st.none() | st.booleans(), max_size=2),
        "inner": st.fixed_dictionaries({"k": st.none()}, optional={"y": TEXT, "x": LONGS}),
    },
)


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return value


@pytest.mark.parametrize("job", JOBS)
@settings(max_examples=10)
@given(st.lists(JSON_ROWS, min_size=2, max_size=6))
def test_the_columns_do_not_depend_on_files_or_reducers(job, tmp_path_factory, rows):
    directory, results = tmp_path_factory.mktemp("rows"), []
    rows = [row | {"id": number} for number, row in enumerate(rows)]
    for step, reducers in (len(rows), 1), (1, 3):
        (source := directory / f"in{step}").mkdir()
        for start in range(0, len(rows), step):
            (source / str(start)).write_text("\n".join(map(json.dumps, rows[start : start + step])))
        formats = {"input_format": JsonLinesInputFormat, "output_format": ParquetOutputFormat}
        run(source, directory / f"out{step}", reducers=reducers, **formats, **JOBS[job])
        results.append(read_parts(directory / f"out{step}").sort_by("id"))
    assert results[0] == results[1]
    assert list(map(without_nulls, results[0].to_pylist())) == list(map(without_nulls, rows))
