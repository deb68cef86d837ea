"""A value in a table is kept exactly, or the job fails naming its field."""

import datetime as dt
import enum
import json
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapreduce import (
    CombineFileInputFormat,
    Job,
    JobError,
    JsonLinesInputFormat,
    JsonLinesOutputFormat,
    LazyOutputFormat,
    MultipleInputs,
    MultipleOutputFormat,
    MultipleOutputs,
    NullOutputFormat,
    ParquetInputFormat,
    ParquetOutputFormat,
)
from mapreduce.records.to_python import Ticks
from tests.formats.support import read_all, run, write_records

NOON = dt.datetime(2020, 1, 1, 12)
EAST = dt.timezone(dt.timedelta(hours=5))
ODD_ZONE = dt.timezone(dt.timedelta(minutes=44, seconds=30))


def written(values, division, directory):
    """Write a column x, with the first value in a batch, a row group or a part of its own."""
    rows = [{"x": value} for value in values]
    if division == "parts":
        (directory / "in").write_text("go")
        options = {"mapper": lambda *_: enumerate(rows), "output_format": ParquetOutputFormat}
        run(directory / "in", directory / "out", reducers=2, **options)
        return pq.read_table(directory / "out")["x"].to_pylist()
    padding = rows[:1] * (15 if division == "groups" else 0)
    records = [(None, row) for row in padding + rows]
    out = write_records(directory, records, ParquetOutputFormat, {"parquet.block.size": 1})
    return pq.read_table(out)["x"].to_pylist()[len(padding) :]


DIVISIONS = pytest.mark.parametrize("division", ["batch", "groups", "parts"])


@DIVISIONS
@pytest.mark.parametrize(
    "values",
    [
        [None, "x"],
        [1, 2.5],
        [1, 2**64 - 1],
        [Decimal("1.5"), Decimal("12345.678")],
        [7, Decimal("0.5")],
        [2**70, Decimal("0.5")],
        [-1, 2**70],
        [[], [1]],
        [NOON.replace(tzinfo=EAST), NOON.replace(tzinfo=dt.UTC)],
        [NOON, pd.Timestamp(1_700_000_000_123_456_789)],
        [np.float32(0.1), 0.1],
        [None, uuid.UUID(int=5)],
    ],
    ids=str,
)
def test_a_column_widens_to_hold_every_value(values, division, tmp_path):
    assert written(values, division, tmp_path) == values


@DIVISIONS
def test_a_struct_gets_the_fields_of_every_row(division, tmp_path):
    assert written([{}, {"a": 1}], division, tmp_path) == [{"a": None}, {"a": 1}]


@DIVISIONS
@pytest.mark.parametrize(
    "values",
    [
        [1, "007"],
        [True, 57],
        ["a", b"a"],
        [NOON.date(), NOON],
        [Decimal("1.5"), 2.26],
        [5, NOON],
        [2**53 + 1, 0.5],
        [-1, 2**64 - 1],
        [NOON, NOON.replace(tzinfo=EAST)],
        [None, dt.time(1, tzinfo=EAST)],
        [[1], ["a"]],
        [{}, {}],
        [None, object()],
    ],
    ids=lambda values: "-".join(type(value).__name__ for value in values),
)
def test_values_that_no_column_holds_fail_the_job(values, division, tmp_path):
    with pytest.raises(JobError, match="the field x "):
        written(values, division, tmp_path)
    assert not (tmp_path / "out").exists()


def declared(value, arrow_type, directory):
    writing = ParquetOutputFormat(pa.schema({"x": arrow_type}))
    return pq.read_table(write_records(directory, [(None, {"x": value})], writing))["x"][0].as_py()


@pytest.mark.parametrize(
    "value, arrow_type, expected",
    [
        ({"a": 1}, pa.map_(pa.string(), pa.int8()), [("a", 1)]),
        (("a", 1), pa.struct({"s": pa.string(), "n": pa.int8()}), {"s": "a", "n": 1}),
        (2**70, pa.decimal128(30), 2**70),
        (2.26, pa.decimal128(5, 2), Decimal("2.26")),
        (3.0, pa.int8(), 3),
        (np.array([0.5, 1]), pa.list_(pa.float32(), 2), [0.5, 1]),
    ],
)
def test_a_declared_type_takes_what_it_holds(value, arrow_type, expected, tmp_path):
    assert declared(value, arrow_type, tmp_path) == expected


@pytest.mark.parametrize(
    "value, arrow_type",
    [
        ("007", pa.int64()),
        (57, pa.bool_()),
        (2.5, pa.int64()),
        (300, pa.int8()),
        (0.1, pa.float32()),
        (2.26, pa.decimal128(5, 1)),
        (Decimal("1234.5"), pa.decimal128(4, 1)),
        (NOON, pa.date32()),
        (NOON.replace(tzinfo=EAST), pa.timestamp("us")),
        (NOON.replace(microsecond=1), pa.timestamp("ms")),
        (NOON.replace(year=9999), pa.timestamp("ns")),
        ({"a": 1, "b": 2}, pa.struct({"a": pa.int8()})),
    ],
)
def test_a_declared_type_changes_no_value(value, arrow_type, tmp_path):
    with pytest.raises(JobError, match=r"the field x\b"):
        declared(value, arrow_type, tmp_path)


@pytest.mark.parametrize("records", [[("a", None)], [(None, 1)], [("a", None), (None, 1)]])
def test_a_schema_names_fields_beside_a_side_that_is_none(records, tmp_path):
    writing = ParquetOutputFormat(pa.schema({"word": pa.string(), "count": pa.int8()}))
    found = pq.read_table(write_records(tmp_path, records, writing)).to_pylist()
    assert found == [{"word": word, "count": count} for word, count in records]


def test_a_value_that_outgrows_its_input_column_widens_it(tmp_path):
    pq.write_table(
        pa.table({name: pa.array([1, 100], pa.int8()) for name in "ab"}), tmp_path / "in"
    )
    options = {"input_format": ParquetInputFormat, "output_format": ParquetOutputFormat}
    doubled = lambda _, row: [(row["a"], row | {"b": 2 * row["b"]})]  # noqa: E731
    run(tmp_path / "in", tmp_path / "out", mapper=doubled, reducers=2, **options)
    found = pq.read_table(tmp_path / "out").sort_by("a")
    assert (found["a"].type, found["b"].to_pylist()) == (pa.int8(), [2, 200])


def schemas_in(directory):
    return {path.name: pq.read_schema(path) for path in directory.rglob("*.parquet")}


def test_files_that_records_choose_share_a_schema(tmp_path):
    # Late rows widen files that are written as they go, and files that wait for the end.
    rows = [(n % 12, {"x": None}) for n in range(200)] + [(n, {"x": n, "y": "y"}) for n in (0, 11)]
    writing = MultipleOutputFormat(lambda key, *_: f"f{key}", ParquetOutputFormat)
    out = write_records(tmp_path, rows, writing, {"parquet.block.size": 1})
    assert {tuple(schema.names) for schema in schemas_in(out).values()} == {("key", "x", "y")}
    assert pq.read_table(out)["x"].drop_null().to_pylist() == [0, 11]
    assert len(pq.read_table(out)) == len(rows)


def test_files_whose_columns_clash_are_tables_apart(tmp_path):
    writing = MultipleOutputFormat(lambda key, *_: key, ParquetOutputFormat, keep_key=False)
    out = write_records(tmp_path, [("a", {"id": 1}), ("b", {"id": "1"})], writing)
    assert pq.read_table(out / "b.parquet").to_pylist() == [{"id": "1"}]
    with pytest.raises(JobError, match="the field id holds both integers and text"):
        write_records(tmp_path / "2", [("k=a/f", {"id": 1}), ("k=b/f", {"id": "1"})], writing)


def test_each_named_output_has_a_schema_of_its_own(tmp_path):
    one = ParquetOutputFormat()
    outputs = MultipleOutputs({"a": one, "b": one}, main=LazyOutputFormat(one))

    def reducer(key, _, context):
        outputs.write(context, "a", None, {"a": key or None})
        outputs.write(context, "b", None, {f"b{key}": 1}, path="elsewhere/b")
        yield None, {"main": key or None}

    (tmp_path / "in").write_text("go")
    options = {"mapper": lambda *_: [(0, 0), (1, 1)], "reducer": reducer, "reducers": 2}
    run(tmp_path / "in", tmp_path / "out", output_format=outputs, **options)
    columns = {"a": ["a"], "b": ["b0", "b1"], "part": ["main"]}
    assert schemas_in(tmp_path / "out") == {
        f"{name}-r-0000{number}.parquet": pa.schema(dict.fromkeys(names, pa.int64()))
        for name, names in columns.items()
        for number in (0, 1)
    }


def batches_of(source, reading):
    seen = []
    options = {"batch_mapper": lambda _, rows: seen.append(rows), "reducers": 0}
    run(source, input_format=reading, output_format=NullOutputFormat, **options)
    return seen


def rows_of(source, reading):
    return [row for rows in batches_of(source, reading) for row in rows.to_pylist()]


def test_int96_timestamps_keep_far_years_and_nanoseconds(tmp_path):
    far = pa.array([dt.datetime(9999, 12, 31), None, dt.datetime(1, 1, 1)])
    fine = pa.array([[1], None, [1_700_000_000_123_456_789]], pa.list_(pa.timestamp("ns")))
    table = pa.table({"far": far, "fine": fine})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(table, tmp_path / "a", **options)
    assert rows_of(tmp_path, ParquetInputFormat) == table.to_pylist()
    pq.write_table(pa.table({"far": fine.flatten()}), tmp_path / "b", **options)
    with pytest.raises(JobError, match="column far has both nanoseconds and years outside"):
        rows_of(tmp_path, ParquetInputFormat)


def test_every_batch_has_the_columns_of_all_the_parquet_files(tmp_path):
    pq.write_table(pa.table({"n": pa.array([1], pa.int8()), "s": [None]}), tmp_path / "a")
    pq.write_table(pa.table({"n": [300], "s": ["x"], "later": [True]}), tmp_path / "b")
    assert pa.concat_arrays(batches_of(tmp_path, ParquetInputFormat)).sort(by="n").to_pylist() == [
        {"n": 1, "s": None, "later": None},
        {"n": 300, "s": "x", "later": True},
    ]


def repeated(texts, counts):
    indices = np.repeat(np.arange(len(texts), dtype=np.int32), counts)
    return pa.DictionaryArray.from_arrays(indices, texts)


@pytest.mark.parametrize(
    "column, options",
    [
        (repeated(["", "x" * 50_000], [5000, 500]), {"store_schema": False}),
        (repeated(["", "x" * 50_000], [5000, 500]), {}),
        (pa.array([""] * 5000 + ["x" * 50_000] * 200), {"use_dictionary": False}),
        (pa.array([[]] * 5000 + [np.zeros(20_000)] * 50), {}),
    ],
    ids=["dictionary page", "dictionary type", "plain", "runs"],
)
def test_parquet_batches_are_bounded_after_small_rows(column, options, tmp_path):
    pq.write_table(pa.table({"x": column}), tmp_path / "in", **options)
    batches = [rows.field("x") for rows in batches_of(tmp_path / "in", ParquetInputFormat)]
    assert sum(map(len, batches)) == len(column)
    decoded = (getattr(each, "dictionary_decode", each.slice)() for each in batches)
    assert max(each.nbytes for each in decoded) <= 2 << 20


def test_json_batches_are_bounded_however_wide_the_schema(tmp_path):
    (tmp_path / "in").write_text("{}\n" * 10_000)
    reading = JsonLinesInputFormat(pa.schema({f"c{n}": pa.int64() for n in range(200)}))
    batches = batches_of(tmp_path / "in", reading)
    assert sum(map(len, batches)) == 10_000
    assert max(rows.nbytes for rows in batches) <= 3 << 20


@pytest.mark.parametrize("wrapper", ["none", "combine", "multiple"])
def test_every_batch_of_json_has_the_same_exact_fields(wrapper, tmp_path):
    first = {"at": "2020-01-01T10:00:00+05:00", "id": 1, "note": None}
    second = {"at": "2020-01-01", "id": 2**64 - 1, "note": "n", "extra": [1]}
    (tmp_path / "a").write_text(json.dumps(first))
    (tmp_path / "b").write_text(json.dumps(second))
    source, reading = {
        "none": (tmp_path, JsonLinesInputFormat),
        "combine": (tmp_path, CombineFileInputFormat(JsonLinesInputFormat)),
        "multiple": (None, MultipleInputs().add(tmp_path, JsonLinesInputFormat)),
    }[wrapper]
    found = sorted(rows_of(source, reading), key=lambda row: row["id"])
    assert found == [first | {"extra": None}, second]


@pytest.mark.parametrize("other", ["1", "1, " + '"y": 1e300'], ids=["by Arrow", "by Python"])
@pytest.mark.parametrize(
    "text, arrow_type, expected",
    [
        ("0.1234567890123456789012", pa.decimal128(30, 22), Decimal("0.1234567890123456789012")),
        ('"1.50"', pa.decimal128(5, 2), Decimal("1.50")),
        ('"YQ=="', pa.binary(), b"a"),
        ("0.1", pa.float32(), np.float32(0.1)),
        ('"2020-01-01"', pa.date32(), NOON.date()),
        ('"12:00:00"', pa.time64("us"), NOON.time()),
        ('"2020-01-01T12:00:00Z"', pa.timestamp("s"), NOON),
        ('"2020-01-01T12:00:00+05:00"', pa.timestamp("s", "UTC"), NOON.replace(tzinfo=EAST)),
        (f'"{uuid.UUID(int=5)}"', pa.uuid(), uuid.UUID(int=5)),
        ('{"a": 1}', pa.map_(pa.string(), pa.int8()), [("a", 1)]),
        ('{"a": 1, "b": 2}', pa.struct({"a": pa.int8()}), {"a": 1}),
    ],
)
def test_a_schema_types_json(text, arrow_type, expected, other, tmp_path):
    (tmp_path / "in").write_text(f'{{"x": {text}, "other": {other}}}')
    reading = JsonLinesInputFormat(pa.schema({"x": arrow_type, "y": pa.float64()}))
    assert rows_of(tmp_path / "in", reading)[0]["x"] == expected
    ((_, row),) = read_all(reading, tmp_path / "in")
    assert (list(row), row["x"]) == (["x", "y"], expected)


@pytest.mark.parametrize(
    "texts, arrow_type",
    [
        (["9007199254740993", "0.5"], None),
        (["1", '"1"'], None),
        (["1", str(2**64)], None),
        (["9007199254740993"], pa.float64()),
        (["1e300"], pa.float32()),
        (['"007"'], pa.int64()),
        (['"not base64"'], pa.binary()),
        (['"2020-01-01T10:00:00+05:00"'], pa.timestamp("s")),
    ],
)
def test_json_that_a_batch_cannot_hold_fails_the_job(texts, arrow_type, tmp_path):
    for number, text in enumerate(texts):
        (tmp_path / str(number)).write_text(f'{{"x": {text}}}')
    with pytest.raises(JobError, match="the field x "):
        rows_of(tmp_path, JsonLinesInputFormat(arrow_type and pa.schema({"x": arrow_type})))


def test_a_number_too_large_for_a_float_is_refused(tmp_path):
    (tmp_path / "in").write_text("1e400")
    with pytest.raises(ValueError, match="1e400 is too large"):
        read_all(JsonLinesInputFormat(), tmp_path)


class Size(enum.IntEnum):
    BIG = 2


@pytest.mark.parametrize(
    "value, text",
    [
        ([np.mean([1, 2]), np.int8(1), np.True_, np.str_("a"), Size.BIG], '[1.5,1,true,"a",2]'),
        (np.arange(2), "[0,1]"),
        ([float("nan"), -np.float32("inf"), None, 2**70], f"[NaN,-Infinity,null,{2**70}]"),
        (
            [Decimal("1.50"), float("inf"), b"a", NOON],
            '["1.50",Infinity,"YQ==","2020-01-01T12:00:00"]',
        ),
        ([pd.Timestamp(1), pd.NaT], '["1970-01-01T00:00:00.000000001",null]'),
        ([NOON.replace(tzinfo=ODD_ZONE)], '["2020-01-01T12:00:00+00:44:30"]'),
        ({1: dt.time(1, tzinfo=ODD_ZONE), "a": 2}, '{"1":"01:00:00+00:44:30","a":2}'),
        (Ticks(2**31 - 1, pa.date32()), '"5881580-07-11"'),
        (Ticks(-(2**63), pa.timestamp("ns", "UTC")), '"1677-09-21T00:12:43.145224192Z"'),
        (Ticks(-(2**62), pa.duration("s")), f'"-PT{2**62}S"'),
        (Ticks(-735_160, pa.date32()), '"-0043-03-15"'),
        (Ticks(1, pa.time64("ns")), '"00:00:00.000000001"'),
    ],
)
def test_json_is_written_exactly(value, text, tmp_path):
    out = write_records(tmp_path, [(None, {"x": value})], JsonLinesOutputFormat)
    assert (out / "part-m-00000.jsonl").read_text() == f'{{"x":{text}}}\n'


@pytest.mark.parametrize("value", [1j, {1: "a", "1": "b"}, {b"a": 1, "YQ==": 2}], ids=str)
def test_what_json_cannot_hold_is_named(value, tmp_path):
    with pytest.raises(JobError, match="The field b cannot be written as JSON"):
        write_records(tmp_path, [(None, {"a": 1, "b": [value]})], JsonLinesOutputFormat)


@pytest.mark.parametrize("kind", ["parquet", "json"])
def test_directories_give_their_columns(kind, tmp_path):
    rows = [
        {"v": 1, "n": 10, "code": "007", "day": NOON.date(), "odd": "a/b=c %山"},
        {"v": 2, "n": None, "code": "12", "day": NOON.date(), "odd": None},
    ]
    root = tmp_path / "above=1" / "table"
    directories = (
        "n=10/code=007/day=2020-01-01/odd=a%2Fb%3Dc %25山",
        "n=__HIVE_DEFAULT_PARTITION__/code=12/day=2020-01-01",
    )
    for number, name in enumerate(directories, 1):
        (root / name).mkdir(parents=True)
        if kind == "json":
            (root / name / "f").write_text(json.dumps({"v": number}))
        else:
            pq.write_table(pa.table({"v": [number]}), root / name / "f")
    reading = JsonLinesInputFormat() if kind == "json" else ParquetInputFormat()
    for source in root, root / "*":
        assert [row for _, row in read_all(reading, source)] == rows
        assert sorted(rows_of(source, reading), key=lambda row: row["v"]) == rows


def test_partitions_are_read_as_duckdb_reads_what_pandas_wrote(tmp_path):
    frame = pd.DataFrame({"v": [1, 2], "year": [1949, 1950], "town": ["São Paulo", "a/b"]})
    frame.to_parquet(tmp_path, partition_cols=["year", "town"])
    expected = duckdb.sql(f"select * from '{tmp_path}/**/*.parquet' order by v").fetchall()
    found = [row for _, row in read_all(ParquetInputFormat(), tmp_path)]
    assert [(row["v"], row["town"], row["year"]) for row in found] == expected
    only = [row for _, row in read_all(ParquetInputFormat(["year"]), tmp_path)]
    assert only == [{"year": 1949}, {"year": 1950}]


def test_a_schema_types_a_directorys_column(tmp_path):
    (tmp_path / "a=1/b=2").mkdir(parents=True)
    (tmp_path / "a=1/b=2/f").write_text("{}")
    reading = JsonLinesInputFormat(pa.schema({"a": pa.string(), "b": pa.int8()}))
    assert rows_of(tmp_path, reading) == [{"a": "1", "b": 2}]


@pytest.mark.parametrize("note", ["n", None])
def test_rows_that_a_batch_mapper_passes_on_keep_their_names_and_unpack(note, tmp_path):
    pq.write_table(pa.table({"id": [1], "note": pa.array([note], pa.string())}), tmp_path / "in")
    options = {"input_format": ParquetInputFormat, "output_format": JsonLinesOutputFormat}
    options["batch_mapper"] = lambda _, rows: (rows.field("id"), rows)
    options["reducer"] = lambda _, rows: [(None, row) for row in rows if row == (1, note)]
    run(tmp_path / "in", tmp_path / "out", **options)
    found = json.loads((tmp_path / "out/part-r-00000.jsonl").read_text())
    assert found == {"id": 1, "note": note}


def test_workers_widen_their_parts_on_the_dfs(fs, workdir):
    def rows(key, _):
        yield from [(None, {"x": None})] * 100
        yield None, {"x": Decimal("1.5") if key else 100}

    fs.write_bytes(f"{workdir}/in", b"go")
    options = {"mapper": lambda *_: [(0, 0), (1, 1)], "reducer": rows, "reducers": 2}
    conf = {"parquet.block.size": 1, "mapreduce.job.ubertask.enable": False}
    job = Job(output_format=ParquetOutputFormat, conf=conf, **options)
    job.run(f"{workdir}/in", f"{workdir}/out", verbose=False)
    files = [status.path for status in fs.scandir(f"{workdir}/out") if status.length]
    table = pa.concat_tables(pq.read_table(pa.BufferReader(fs.read_bytes(f))) for f in files)
    assert table["x"].to_pylist() == [*[None] * 100, 100, *[None] * 100, Decimal("1.5")]


@pytest.mark.parametrize("reducers", [0, 1])
@pytest.mark.parametrize("side", ["key", "value", "nested"])
def test_a_batch_mappers_struct_fills_a_schema_by_name(side, reducers, tmp_path):
    place, row = pa.array([{"lon": 10, "lat": 60}]), {"lat": 60, "lon": 10}
    result, expected = {
        "key": ((place, 1), row | {"count": 1}),
        "value": ((None, place), row),
        "nested": ((None, pa.table({"at": place})), {"at": row}),
    }[side]
    (tmp_path / "in").write_text("go")
    options = {"batch_mapper": lambda *_: result, "reducers": reducers}
    writing = ParquetOutputFormat(pa.Table.from_pylist([expected]).schema)
    run(tmp_path / "in", tmp_path / "out", output_format=writing, **options)
    assert pq.read_table(tmp_path / "out").to_pylist() == [expected]
    run(tmp_path / "in", tmp_path / "json", output_format=JsonLinesOutputFormat, **options)
    (part,) = (tmp_path / "json").glob("part*")
    assert json.loads(part.read_text().replace("value", "count")) == expected


@pytest.mark.parametrize("reducers", [0, 1])
def test_a_batch_mappers_map_stays_a_map(reducers, tmp_path):
    maps = pa.array([[(1, 2)]], pa.map_(pa.int64(), pa.int64()))
    (tmp_path / "in").write_text("go")
    options = {"batch_mapper": lambda *_: (None, maps), "output_format": ParquetOutputFormat}
    run(tmp_path / "in", tmp_path / "out", reducers=reducers, **options)
    assert pq.read_table(tmp_path / "out")["value"].combine_chunks() == maps


def test_a_clash_in_one_field_leaves_the_others_aligned(tmp_path):
    rows = [{"lat": 60, "lon": 10, "z": 1}, {"z": "a", "lon": 10, "lat": 60}]
    for number, row in enumerate(rows):
        pq.write_table(pa.Table.from_pylist([row | {"in": row}]), tmp_path / str(number))
    found = rows_of(tmp_path, ParquetInputFormat)
    assert len({(*row, *row["in"]) for row in found}) == 1
    assert sorted(found, key=str) == sorted(
        (rows[0] | r | {"in": rows[0] | r} for r in rows), key=str
    )


@pytest.mark.parametrize("ids", [[7, 5, 3, 1], [7, 5, 3, 2]])
def test_a_named_pandas_index_is_a_column(ids, tmp_path):
    frame = pd.DataFrame({"v": list("abcd"), "id": ids})
    frame.set_index("id").to_parquet(tmp_path / "in", row_group_size=3)
    assert rows_of(tmp_path, ParquetInputFormat) == frame.to_dict("records")
    assert [row["id"] for _, row in read_all(ParquetInputFormat(["id"]), tmp_path)] == ids


def test_intervals_are_refused_unless_left_out(tmp_path):
    duckdb.sql(f"copy (select 1 n, [interval 2 day] waits) to '{tmp_path}/in.parquet'")
    with pytest.raises(JobError, match=r"column waits .* holds intervals"):
        rows_of(tmp_path, ParquetInputFormat)
    assert rows_of(tmp_path, ParquetInputFormat(["n"])) == [{"n": 1}]


@pytest.mark.parametrize("schema", [None, pa.schema({"v": pa.int8()})])
def test_a_written_null_comes_before_a_directorys_value(schema, tmp_path):
    (tmp_path / "v=2").mkdir()
    (tmp_path / "v=2/f").write_text('{"v": null}\n{}')
    reading, expected = JsonLinesInputFormat(schema), [{"v": None}, {"v": 2}]
    assert rows_of(tmp_path, reading) == expected
    assert [row for _, row in read_all(reading, tmp_path)] == expected


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("ms"), pa.timestamp("ms", "UTC")])
@pytest.mark.parametrize("batches", [False, True])
def test_times_beyond_pythons_years_are_keys(kind, batches, tmp_path):
    far = 2**31 - 1 if kind == pa.date32() else 10**15
    pq.write_table(pa.table({"t": pa.array([far, 0, -far, far], kind)}), tmp_path / "in")
    options = {"input_format": ParquetInputFormat, "output_format": ParquetOutputFormat}
    if batches:
        options["batch_mapper"] = lambda _, rows: (rows.field("t"), 1)
    else:
        options["mapper"] = lambda _, row: [(row["t"], 1)]
    options["reducer"] = lambda key, ones: [(None, {"t": key, "n": sum(ones)})]
    run(tmp_path / "in", tmp_path / "out", **options)
    expected = pa.table({"t": pa.array([-far, 0, far], kind), "n": [1, 1, 2]})
    assert pq.read_table(tmp_path / "out") == expected


@pytest.mark.parametrize("line", ["{}", '{"a":{}}', '{"a":{"0":1,"b":[{"c":null}]}}'])
def test_objects_stay_objects_through_a_batch_mapper(line, tmp_path):
    (tmp_path / "in").write_text(line)
    formats = {"input_format": JsonLinesInputFormat, "output_format": JsonLinesOutputFormat}
    run(tmp_path / "in", tmp_path / "out", batch_mapper=lambda *given: given, **formats)
    assert (tmp_path / "out/part-r-00000.jsonl").read_text() == f"{line}\n"
