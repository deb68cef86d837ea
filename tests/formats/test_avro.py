import datetime as dt
import gzip
import io
import json
import random
import re
import struct
from decimal import Decimal
from uuid import UUID

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapreduce import (
    AvroAsTextInputFormat,
    AvroInputFormat,
    AvroOutputFormat,
    JobError,
    MultipleOutputFormat,
    ParquetOutputFormat,
    RecordError,
)
from mapreduce.formats.as_text import as_text
from mapreduce.formats.avro import container
from mapreduce.formats.compression import codec_named
from mapreduce.records.to_python import Ticks
from tests.formats.support import MAX_SIZE, VECTORS, compressed, read_all, run, write_records
from tests.formats.test_fuzzing import damaged


def record(name="R", /, **types):
    fields = [{"name": field, "type": each} for field, each in types.items()]
    return {"type": "record", "name": name, "fields": fields}


def logical(stored, name, **more):
    return {"type": stored, "logicalType": name, **more}


def packed(schema, rows, **options):
    fastavro.writer(file := io.BytesIO(), schema, rows, **options)
    return file.getvalue()


def values(path, size=None, *args, **options):
    return [row for _, row in read_all(AvroInputFormat(*args, **options), path, {MAX_SIZE: size})]


def parts(directory):
    """Return each part's schema and rows, as fastavro reads them."""
    readers = [
        fastavro.reader(io.BytesIO(p.read_bytes())) for p in sorted(directory.glob("*.avro"))
    ]
    return [(reader.writer_schema, list(reader)) for reader in readers]


def text(data, name="name"):
    return b"".join(as_text(io.BytesIO(data), name))


SIMPLE = record(id="long", name=["null", "string"])
ROWS = [{"id": number, "name": None if number % 3 else f"山{number}"} for number in range(12)]
TYPED = record(
    small="int",
    single="float",
    kind={"type": "enum", "name": "Kind", "symbols": ["A", "B"]},
    pair={"type": "fixed", "name": "Pair", "size": 2},
    inner=["null", record("Inner", kinds={"type": "array", "items": "Kind"})],
    counts={"type": "map", "values": "long"},
    day=logical("int", "date"),
    clock=logical("int", "time-millis"),
    instant=["null", logical("long", "timestamp-millis")],
    local=logical("long", "local-timestamp-micros"),
    fine=logical("long", "timestamp-nanos"),
    price=logical("bytes", "decimal", precision=5, scale=2),
    uuid=logical("string", "uuid"),
)
TYPED_ROW = {
    "small": 1,
    "single": 0.5,
    "kind": "B",
    "pair": b"ab",
    "inner": {"kinds": ["A"]},
    "counts": {"a b": 1},
    "day": dt.date(2024, 2, 29),
    "clock": dt.time(1, 2, 3, 4000),
    "instant": dt.datetime(2024, 2, 29, 1, 2, 3, tzinfo=dt.UTC),
    "local": dt.datetime(2024, 2, 29, 1, 2, 3, 4),
    "fine": 1,
    "price": Decimal("1.50"),
    "uuid": UUID(int=5),
}
TYPED_ROWS = [TYPED_ROW, TYPED_ROW | {"inner": None, "instant": None, "counts": {"c": 2}}]


@pytest.fixture
def stored(tmp_path):
    def store(schema, rows, name="in.avro", **options):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(packed(schema, rows, **options))
        return path

    return store


@pytest.mark.parametrize("codec", container.CODECS)
def test_every_cut_gives_each_record_once(codec, stored):
    path = stored(SIMPLE, ROWS, codec=codec, sync_interval=20)
    for size in (1 if codec == "null" else 29), 16, 100, None:
        assert values(path, size) == ROWS


def test_a_file_that_is_compressed_as_a_whole_is_one_split(tmp_path):
    (path := tmp_path / "in.avro.gz").write_bytes(gzip.compress(packed(SIMPLE, ROWS * 50)))
    assert values(path, 10) == ROWS * 50


def test_logical_types_are_exact(stored):
    fine = {"fine": Ticks(1, pa.timestamp("ns", "UTC"))}
    assert values(stored(TYPED, TYPED_ROWS)) == [row | fine for row in TYPED_ROWS]
    months = struct.pack("<III", 1, 2, 3)
    duration = logical("fixed", "duration") | {"name": "D", "size": 12}
    assert values(stored(record(a=duration), [{"a": months}])) == [{"a": months}]


def test_a_decimal_with_more_digits_than_its_schema_allows_is_not_rounded(stored):
    schema = record(a=logical("bytes", "decimal", precision=3, scale=1))
    assert values(stored(schema, [{"a": (123456).to_bytes(3)}])) == [{"a": Decimal("12345.6")}]


@pytest.mark.parametrize("reducers", [0, 2])
@pytest.mark.parametrize("schema", [None, TYPED], ids=["inferred", "declared"])
def test_every_type_passes_through_a_job(schema, reducers, stored, tmp_path):
    formats = {"input_format": AvroInputFormat, "output_format": AvroOutputFormat(schema)}
    run(stored(TYPED, TYPED_ROWS), tmp_path / "out", reducers=reducers, **formats)
    assert [row for _, rows in parts(tmp_path / "out") for row in rows] == TYPED_ROWS


def test_a_batch_mapper_gets_the_files_types(stored, tmp_path):
    far = TYPED_ROW | {"day": 10**7}
    formats = {"input_format": AvroInputFormat, "output_format": ParquetOutputFormat}
    options = {"batch_mapper": lambda keys, rows: (keys, rows), "reducers": 0}
    run(stored(TYPED, [far]), tmp_path / "out", **options, **formats)
    table = pq.read_table(tmp_path / "out")
    assert table["day"].cast("int32").to_pylist() == [10**7]
    assert [str(table[name].type) for name in ("small", "fine", "price")] == [
        "int32",
        "timestamp[ns, tz=UTC]",
        "decimal128(5, 2)",
    ]


def test_a_readers_schema_may_change_a_times_unit(stored, tmp_path):
    path = stored(record(at=logical("long", "timestamp-millis")), [{"at": 5}])
    finer = AvroInputFormat(schema=record(at=logical("long", "timestamp-micros")))

    def counts(keys, rows):
        return keys, rows.field("at").cast("int64")

    run(path, tmp_path / "out", input_format=finer, batch_mapper=counts)
    assert (tmp_path / "out/part-r-00000").read_text() == "5000\n"


def test_a_readers_logical_types_hold_for_defaults_and_bare_values(stored):
    day = logical("int", "date")
    wanted = record(days={"type": "array", "items": ["null", day]}, inner=record("Inner"))
    wanted["fields"][1]["type"]["fields"] = [{"name": "since", "type": day, "default": 1}]
    old = record(days={"type": "array", "items": "int"}, inner=record("Inner"))
    assert values(stored(old, [{"days": [2], "inner": {}}]), schema=wanted) == [
        {"days": [dt.date(1970, 1, 3)], "inner": {"since": dt.date(1970, 1, 2)}}
    ]


def test_a_readers_schema_needs_the_records_name(stored):
    path, other = stored(SIMPLE, ROWS), SIMPLE | {"name": "Other"}
    with pytest.raises(RecordError, match="called R, but the schema is for Other"):
        values(path, schema=other)
    assert values(path, schema=other | {"aliases": ["R"]}) == ROWS


def test_files_have_their_own_schemas_and_their_directories_columns(stored, tmp_path):
    stored(record(a="int", b="string"), [{"a": 1, "b": "x"}], "t/year=2020/old.avro")
    stored(record(c="boolean", a="long"), [{"a": 2, "c": True}], "t/year=2021/new.avro")
    table = tmp_path / "t"
    assert values(table, None, ["year", "a"]) == [{"a": 1, "year": 2020}, {"a": 2, "year": 2021}]
    wanted = record(a="long")
    wanted["fields"].append({"name": "b", "type": "string", "default": "?"})
    assert [row["b"] for row in values(table, schema=json.dumps(wanted))] == ["x", "?"]
    with pytest.raises(RecordError, match="has no column b; it has c, a, year"):
        values(table, None, ["b"])

    def names(_, rows):
        return rows.field("a"), pa.array([" ".join(rows.type.names)])

    run(table, tmp_path / "out", input_format=AvroInputFormat, batch_mapper=names)
    assert (tmp_path / "out/part-r-00000").read_text() == "1\ta b year c\n2\ta b year c\n"


@pytest.mark.parametrize(
    "kind, value, cause",
    [(["long", "string"], "x", "holds both"), (["null", "R"], {"a": None}, "is a R inside a R")],
)
def test_what_arrow_cannot_hold_needs_a_plain_mapper(kind, value, cause, stored, tmp_path):
    formats = {"input_format": AvroInputFormat, "output_format": AvroOutputFormat(record(a=kind))}
    run(path := stored(record(a=kind), [{"a": value}]), tmp_path / "out", **formats)
    assert values(tmp_path / "out") == [{"a": value}]
    with pytest.raises(JobError, match=f"{cause}.*use a plain mapper"):
        run(path, tmp_path / "other", batch_mapper=lambda *_: None, **formats)


def test_a_value_that_python_cannot_hold_is_a_bad_record(stored, tmp_path):
    path = stored(record(day=logical("int", "date")), [{"day": 0}, {"day": 10**7}, {"day": 1}])
    with pytest.raises(RecordError, match=r"in\.avro, at offset \d+: cannot read record 1"):
        values(path)
    options = {"input_format": AvroInputFormat, "mapper": lambda _, row: [(row["day"].day, None)]}
    run(path, tmp_path / "out", {"mapreduce.map.skip.maxrecords": 1}, **options)
    assert (tmp_path / "out/part-r-00000").read_text() == "1\n2\n"


DATA = packed(SIMPLE, ROWS, sync_interval=20, sync_marker=b"S" * 16)


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"id,name\n", "not an Avro file"),
        (DATA[:-3], "ends inside a sync marker"),
        (DATA[:-20], "ends inside a block"),
        (DATA[:250] + DATA[250:].replace(b"S" * 16, b"T" * 16, 1), "no sync marker ends"),
        (DATA.replace(b"\x08null", b"\x08lzma", 1), "the codec 'lzma'"),
        (DATA.replace(b'"long"', b'"lung"'), "cannot read the schema"),
        (DATA + b"\xfe\xff\xff\x7f\0" + b"S" * 16, "0 bytes claims"),
        (DATA + b"\2\xfe\xff\xff\xff\x7f", "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_reported_with_its_place_at_any_cut(data, cause, tmp_path):
    (path := tmp_path / "in.avro").write_bytes(data)
    for size in 30, None:
        with pytest.raises(RecordError, match=rf"in\.avro, at offset \d+: .*{cause}"):
            values(path, size)


def test_a_block_may_not_unpack_beyond_the_limit(stored, monkeypatch):
    monkeypatch.setattr(container, "MAX_FIELD_BYTES", 1000)
    for codec in "deflate", "snappy", "zstandard":
        with pytest.raises(RecordError, match="unpacks to more than the limit"):
            values(stored("bytes", [bytes(2000)], codec=codec))


def test_a_large_block_is_read_in_batches(stored):
    rows = [{"id": number, "name": "x" * 100_000} for number in range(30)]
    assert values(stored(SIMPLE, rows, sync_interval=1 << 30)) == rows


def test_damaged_files_give_only_clear_errors():
    rng, refused = random.Random(0), 0
    samples = [packed(TYPED, TYPED_ROWS * 9, codec=codec) for codec in ("null", "snappy")]
    for _ in range(500):
        try:
            text(b"Obj\1" + damaged(rng.choice(samples)[4:], rng))
        except RecordError as error:
            assert re.match(r"name, at offset \d+: .+", str(error))
            refused += 1
    assert refused > 400


def test_text_is_as_hadoop_prints_it():
    path = VECTORS / "avro/kinds.avro"
    assert text(path.read_bytes()) == path.with_suffix(".text").read_bytes()
    lines = path.with_suffix(".streaming").read_text("utf-8").splitlines()
    assert read_all(AvroAsTextInputFormat(), path) == [(line, "") for line in lines]
    assert text(packed("string", ["a"])) == b'"a"\n'


def test_text_prints_parquet_as_json_lines():
    pq.write_table(pa.table({"a": [1, None], "b": [dt.date(2024, 1, 2)] * 2}), file := io.BytesIO())
    assert text(file.getvalue()) == b'{"a":1,"b":"2024-01-02"}\n{"a":null,"b":"2024-01-02"}\n'
    assert text(b"PAR1 is a gene\n") == b"PAR1 is a gene\n"
    with pytest.raises(RecordError, match="cannot read Parquet's footer"):
        text(file.getvalue()[:-9], "cut.parquet")


@pytest.mark.parametrize("reducers", [0, 1, 3])
def test_the_inferred_schema_does_not_depend_on_the_reducers(reducers, tmp_path):
    def rows(*_):
        yield from ((number, {"n": 1, "text": "x" * 2000}) for number in range(0, 3000, 3))
        yield 3001, {"n": 0.5, "when": dt.date(2024, 1, 2)}

    (seed := tmp_path / "seed").write_text("go")
    run(seed, tmp_path / "out", mapper=rows, reducers=reducers, output_format=AvroOutputFormat)
    found = parts(tmp_path / "out")
    assert sum(len(rows) for _, rows in found) == 1001
    for schema, _ in found:
        assert [(field["name"], field["type"][1]) for field in schema["fields"]] == [
            ("key", "long"),
            ("n", "double"),
            ("text", "string"),
            ("when", logical("int", "date")),
        ]


@pytest.mark.parametrize(
    "schema, records, expected",
    [
        (record(word="string", n="int"), [("a", 1)], [{"word": "a", "n": 1}]),
        (pa.schema({"word": "string", "n": "uint8"}), [("a", 1)], [{"word": "a", "n": 1}]),
        (record(a="double", b=["null", "int"]), [(None, {"a": 1})], [{"a": 1.0, "b": None}]),
        (record(a={"type": "array", "items": "int"}), [(None, {"a": (1, 2)})], [{"a": [1, 2]}]),
        ("string", [(None, "a")], ["a"]),
        (SIMPLE, [], []),
        (None, [(2**64 - 1, [None])], [{"key": 2**64 - 1, "value": [None]}]),
    ],
)
def test_what_is_written(schema, records, expected, tmp_path):
    ((_, rows),) = parts(write_records(tmp_path, records, AvroOutputFormat(schema)))
    assert rows == expected


@pytest.mark.parametrize(
    "schema, row, cause",
    [
        (record(a="double"), {"a": "007"}, "a has the value '007'"),
        (record(a="double"), {"a": 2**53 + 1}, "would change"),
        (record(a="float"), {"a": 0.1}, "would change"),
        (record(a="boolean"), {"a": 57}, "57"),
        (record(a="int"), {"a": 2**31}, "2147483648"),
        (record(a="int"), {"a": 1, "b": 2}, "b is not in the schema"),
        (record(a=logical("long", "timestamp-millis")), {"a": dt.datetime(2024, 1, 1)}, "would"),
        (None, {"a b": 1}, "a b needs a name of ASCII letters"),
        (None, {"a": dt.timedelta(1)}, "which Avro lacks"),
    ],
)
def test_a_value_that_would_change_fails_the_job(schema, row, cause, tmp_path):
    with pytest.raises(JobError, match=f"does not fit the Avro file: .*{cause}"):
        write_records(tmp_path, [(None, row)], AvroOutputFormat(schema))


def test_a_bad_schema_or_codec_is_refused_at_once(tmp_path):
    with pytest.raises(JobError, match="Bad schema"):
        AvroOutputFormat(record(a="lung"))
    with pytest.raises(JobError, match="Avro has null, deflate"):
        write_records(tmp_path, [], AvroOutputFormat, compressed(codec_named("lz4")))


@pytest.mark.parametrize(
    "settings, codec",
    [({"avro.output.codec": "xz"}, "xz"), (compressed(codec_named("gzip")), "deflate")],
)
def test_many_compressed_files(settings, codec, tmp_path):
    by_key = MultipleOutputFormat(lambda key, *_: f"f{key:02}", AvroOutputFormat)
    records = [(number, {f"c{number % 2}": 1}) for number in range(12)]
    output = write_records(tmp_path, records, by_key, settings)
    reader = fastavro.reader(io.BytesIO((output / "f11.avro").read_bytes()))
    assert (reader.codec, list(reader)) == (codec, [{"key": 11, "c0": None, "c1": 1}])
