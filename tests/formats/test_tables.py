import datetime
import gzip
import json
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from mapreduce import (
    JobError,
    JsonLinesInputFormat,
    JsonLinesOutputFormat,
    ParquetInputFormat,
    ParquetOutputFormat,
)
from tests.formats.support import MAX_SIZE, files_in, read_all, read_splits, run, write_records

TABLE = pa.table(
    {
        "id": pa.array(range(1000), pa.int32()),
        "name": [None if number % 7 else f"山{number}" for number in range(1000)],
        "day": [datetime.date(2000, 1, 1 + number % 28) for number in range(1000)],
        "tags": [[{"n": number}] * (number % 3) for number in range(1000)],
    }
)


@dataclass
class Reading:
    degrees: float


class Place(NamedTuple):
    town: str


@pytest.fixture
def parquet(tmp_path):
    pq.write_table(TABLE, path := tmp_path / "in.parquet", row_group_size=300)
    return path


@pytest.mark.parametrize("size, rows", [(1, [300, 300, 300, 100]), (None, [1000])])
def test_parquet_is_split_by_row_group(size, rows, parquet):
    splits = read_splits(ParquetInputFormat(), parquet, {MAX_SIZE: size})
    assert [len(records) for *_, records in splits] == rows
    assert [row for *_, records in splits for _, row in records] == TABLE.to_pylist()


def test_parquet_gives_only_the_columns_asked_for(parquet):
    assert read_all(ParquetInputFormat(["name"]), parquet)[0] == (None, {"name": "山0"})
    with pytest.raises(ValueError, match="has no column nome; it has id, name, day, tags"):
        read_all(ParquetInputFormat(["nome"]), parquet)


@pytest.mark.parametrize("reducers", [0, 1])
def test_parquet_passes_through_a_job_by_class_name(reducers, parquet, tmp_path):
    given = {
        "mapreduce.job.inputformat.class": "org.apache.parquet.hadoop.ParquetInputFormat",
        "mapreduce.job.outputformat.class": "org.apache.parquet.hadoop.ParquetOutputFormat",
    }
    run(parquet, tmp_path / "out", given, reducers=reducers)
    result = pq.read_table(tmp_path / "out")
    assert result.to_pylist() == TABLE.to_pylist()
    assert reducers or result.schema == TABLE.schema


@pytest.mark.parametrize("kind", ["parquet", "json"])
def test_a_batch_mapper_gets_rows_as_a_struct_array(kind, parquet, tmp_path):
    (tmp_path / "in.json").write_text("".join(f'{{"id": {n}}}\n' for n in range(1000)))
    reading = ParquetInputFormat if kind == "parquet" else JsonLinesInputFormat
    total = lambda _, rows: ("ids", pc.sum(rows.field("id")))  # noqa: E731
    options = {"batch_mapper": total, "reducer": lambda key, sums: [(key, sum(sums))]}
    run(tmp_path / f"in.{kind}", tmp_path / "out", input_format=reading, **options)
    assert (tmp_path / "out/part-r-00000").read_text() == "ids\t499500\n"


RECORDS_AND_ROWS = [
    (("a", 1), {"key": "a", "value": 1}),
    ((("a", 2), (True,)), {"key_0": "a", "key_1": 2, "value_0": True}),
    (("a", {"x": [1, 2]}), {"key": "a", "x": [1, 2]}),
    ((Place("Oslo"), Reading(1.5)), {"town": "Oslo", "degrees": 1.5}),
    ((None, {"x": "山"}), {"x": "山"}),
    (("a", None), {"key": "a"}),
]


@pytest.mark.parametrize("record, row", RECORDS_AND_ROWS)
def test_a_record_becomes_the_same_row_in_both_formats(record, row, tmp_path):
    out = write_records(tmp_path / "p", [record], ParquetOutputFormat)
    assert pq.read_table(out / "part-m-00000.parquet").to_pylist() == [row]
    out = write_records(tmp_path / "j", [record], JsonLinesOutputFormat)
    assert json.loads((out / "part-m-00000.jsonl").read_text()) == row


def test_a_schema_names_and_types_the_columns(tmp_path):
    schema = pa.schema({"word": pa.string(), "count": pa.int16()})
    out = write_records(tmp_path, [("a", 1)], ParquetOutputFormat(schema))
    assert pq.read_table(out) == pa.table([["a"], [1]], schema=schema)


def test_columns_are_settled_over_the_first_row_group(tmp_path):
    rows = [{"a": None}] * 100 + [{"a": 1}] * 100 + [{"a": 2.5, "b": "x"}]
    out = write_records(tmp_path, [(None, row) for row in rows], ParquetOutputFormat)
    assert pq.read_table(out).to_pylist() == [{"b": None} | row for row in rows]


@pytest.mark.parametrize(
    "first, later, cause",
    [
        ("a", "\udcff", "UTF8"),
        (1, 10**80, "cannot be stored"),
    ],
)
def test_what_a_parquet_file_cannot_hold_fails_the_job(first, later, cause, tmp_path):
    records = [(None, first)] * 16 + [(None, later)]
    with pytest.raises(JobError, match=f"does not fit the Parquet file: .*{cause}"):
        write_records(tmp_path, records, ParquetOutputFormat, {"parquet.block.size": 1})
    assert not (tmp_path / "out").exists()


def test_a_field_in_both_key_and_value_is_refused(tmp_path):
    with pytest.raises(JobError, match="both have a field called key"):
        write_records(tmp_path, [("a", {"key": "b"})], JsonLinesOutputFormat)


def test_an_empty_task_leaves_a_parquet_file_only_if_it_has_columns(tmp_path):
    assert list(files_in(write_records(tmp_path / "a", [], ParquetOutputFormat))) == ["_SUCCESS"]
    out = write_records(tmp_path / "b", [], ParquetOutputFormat(TABLE.schema))
    assert pq.read_table(out).schema == TABLE.schema


def test_parquet_is_compressed_as_asked(tmp_path):
    out = write_records(tmp_path, [("a", 1)], ParquetOutputFormat, {"parquet.compression": "ZSTD"})
    assert (
        pq.read_metadata(out / "part-m-00000.parquet").row_group(0).column(0).compression == "ZSTD"
    )


def test_a_damaged_parquet_file_is_named_with_an_offset(tmp_path):
    out = write_records(tmp_path, [(n, n) for n in range(500)], ParquetOutputFormat)
    data = (path := out / "part-m-00000.parquet").read_bytes()
    for damaged in (b"", data[:-5], data[:200] + bytes([data[200] ^ 1]) + data[201:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"\.parquet, at offset \d+: cannot read Parquet's"):
            read_all(ParquetInputFormat(), path)


VALUES = [
    {"a": 1},
    {"a": 2.5, "b": None},
    {"day": "2020-01-01", "big": 2**70},
    [1, "山"],
    "x",
    None,
]


def test_json_lines_give_each_value_exactly_however_they_are_saved(tmp_path):
    text = "\ufeff" + "\r\n \t\r\n\r\n".join(
        json.dumps(each, ensure_ascii=False) for each in VALUES
    )
    (tmp_path / "a.jsonl").write_text(text)
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    for size in (1, 7, 1000):
        found = read_all(JsonLinesInputFormat(), tmp_path, {MAX_SIZE: size})
        assert repr(found) == repr([(None, value) for value in VALUES * 2])


def test_json_lines_pass_through_a_job(tmp_path):
    (tmp_path / "in").write_text("\n".join(map(json.dumps, VALUES)))
    given = {
        "mapreduce.job.inputformat.class": "JsonLinesInputFormat",
        "mapreduce.job.outputformat.class": "JsonLinesOutputFormat",
    }
    run(tmp_path / "in", tmp_path / "out", given)
    lines = (tmp_path / "out/part-r-00000.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == VALUES


@pytest.mark.parametrize("kind", ["mapper", "batch_mapper"])
@pytest.mark.parametrize(
    "line",
    [b'{"a": ', b'{"a": "\xb9\xfe"}', b'{"a": 1} {"a": 2}', b'{"a":' + b"[" * 99999],
    ids=range(4),
)
def test_a_line_that_is_not_json_is_named_by_its_offset(kind, line, tmp_path):
    (tmp_path / "in").write_bytes(b'{"b": 1}\n\n' + line + b"\n")
    options = {kind: lambda key, value: None, "input_format": JsonLinesInputFormat}
    with pytest.raises(JobError, match="/in, at offset 10: "):
        run(tmp_path / "in", tmp_path / "out", **options)


def test_json_lines_may_hold_nan_and_infinity_as_python_writes_them(tmp_path):
    values = [{"a": float("nan")}, [float("-inf"), 1]]
    (tmp_path / "in").write_text("\n".join(map(json.dumps, values)))
    found = read_all(JsonLinesInputFormat(), tmp_path, {})
    assert repr(found) == repr([(None, value) for value in values])
