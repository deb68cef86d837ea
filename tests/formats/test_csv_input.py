import bz2
import csv
import datetime as dt
import gzip
import io
import re
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import CombineFileInputFormat, CsvInputFormat, JobError, MultipleInputs, RecordError
from mapreduce.explain import explain
from mapreduce.formats.csv import input as csv_input
from mapreduce.formats.csv import rows as csv_rows
from mapreduce.formats.csv.quotes import Dialect
from mapreduce.formats.source import Source
from tests.formats.support import MAX_SIZE, configuration, read_all, read_splits, run

SKIP = "mapreduce.map.skip.maxrecords"
CLEAN = 'id,name,note\n007,Zoë,"a, b"\n2,Bob,"8,Eve,x\n9,Al,y"\n3,,5" nail\n'
ROWS = [
    {"id": "007", "name": "Zoë", "note": "a, b"},
    {"id": "2", "name": "Bob", "note": "8,Eve,x\n9,Al,y"},
    {"id": "3", "name": "", "note": '5" nail'},
]


def rows_of(path, size=None, *args, **options):
    return [row for _, row in read_all(CsvInputFormat(*args, **options), path, {MAX_SIZE: size})]


@pytest.fixture
def read(tmp_path):
    def read(data, *args, size=None, name="in.csv", **options):
        (path := tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return rows_of(path, size, *args, **options)

    return read


def saved(**options):
    writer = csv.DictWriter(text := io.StringIO(), ROWS[0], **options)
    writer.writeheader()
    writer.writerows(ROWS)
    return text.getvalue()


SAME = {  # name: (contents, arguments)
    "clean": (CLEAN, {}),
    "byte order mark": ("\ufeff" + saved(quoting=csv.QUOTE_ALL), {}),
    "CRLF": (saved(), {}),
    "CR": (saved(lineterminator="\r"), {}),
    "no last line end": (CLEAN[:-1], {}),
    "blank rows": ("\n,,\n" + CLEAN.replace("\n2", "\n\n \t\n,,\r\n2") + ",,\n\n", {}),
    "semicolons": (saved(delimiter=";"), {}),
    "tabs": (saved(delimiter="\t"), {}),
    "bars": (saved(delimiter="|"), {}),
    "Excel's hint": ("sep=:\r\n" + saved(delimiter=":"), {}),
    "spaces around names": (CLEAN.replace("id,name", "id , name "), {}),
    "a space after each comma": (
        'id, name, note\n007, Zoë, "a, b"\n2, Bob, "8,Eve,x\n9,Al,y"\n3, , 5" nail\n',
        {},
    ),
    "a last delimiter": (saved(lineterminator=",\n"), {}),
    "UTF-16": (CLEAN.encode("utf-16"), {}),
    "Windows": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-8's mark among Windows files": (CLEAN.encode("utf-8-sig"), {"encoding": "cp1252"}),
    "UTF-16 among Windows files": (CLEAN.encode("utf-16"), {"encoding": "cp1252"}),
    "GBK": (CLEAN.encode("gb18030"), {"encoding": "gb18030"}),
    "title": ('"Sales\r\n\r\n' + CLEAN, {"skip_lines": 2}),
    "no header": (CLEAN.partition("\n")[2], {"names": list(ROWS[0])}),
    "gzip": (gzip.compress(CLEAN.encode()), {"name": "in.csv.gz"}),
    "bzip2": (bz2.compress(CLEAN.encode()), {"name": "in.csv.bz2"}),
}


@pytest.mark.parametrize("data, options", SAME.values(), ids=list(SAME))
def test_a_file_saved_another_way_gives_the_same_rows(data, options, read):
    for size in None, 3, 17:
        assert read(data, size=size, **options) == ROWS


REFUSED = {  # name: (contents, message)
    "short row": ("a,b\n1,2\n3\n", r"line 3, offset 8: the row '3' has 1 field, but .* has 2"),
    "long row": ('a,b\n"1\n",2\n3,4,5\n', "line 4, offset 11: .* 3 fields.*skip.maxrecords"),
    "title": ("Sales\n\n" + CLEAN, "line 1, offset 0: .* pass skip_lines=2"),
    "title over semicolons": ("Sales\na;b\n1;2\n", "pass skip_lines=1"),
    "title over long rows": (f"Sales\na;b\n1;{'x' * 20_000}\n", "pass skip_lines=1"),
    "title and footer": ("Sales\na;b\n1;2\nThe end\n", "pass skip_lines=1"),
    "padded title": ("Sales,,\n" + CLEAN, "line 1.*no name after field 1.*skip_lines=1"),
    "padded titles": ("Sales,,\n,,\nBy,Al,\n" + CLEAN, "line 1.*skip_lines=3"),
    "value without a name": ("a,b,\n1,2,\n3,4,5\n", "line 3.*field 3 has a value, but no name"),
    "title with a comma": ("Sales, 2020\n" + CLEAN, "line 2.*skip_lines=1"),
    "two delimiters": ("a,b;c\n1,2;3\n", "could be ',' or ';'. Pass delimiter="),
    "same name twice": ("a,b,a\n1,2,3\n", "two columns called 'a'. Pass names and skip_lines=1"),
    "unclosed quote": ('a,b\n1,"x\n2,y\n', "line 2, offset 4: .*not closed.*quote=None"),
    "closed by the next": ('a,b\n1,"x\n2,"y"\n', "line 2, offset 4: .*not closed"),
    "backslashes": ('a,b\n1,"say \\"hi\\""\n', "line 2.*must be doubled"),
    "Latin-1": (CLEAN.encode("latin-1"), "line 2, offset 13: .*not UTF-8.*encoding="),
    "Latin-1 header": ("é,b\n1,2\n".encode("latin-1"), "line 1.*not UTF-8.*encoding="),
    "UTF-16 without a mark": (CLEAN.encode("utf-16-le"), 'encoding="utf-16-le"'),
}


@pytest.mark.parametrize("data, message", REFUSED.values(), ids=list(REFUSED))
def test_a_faulty_file_is_refused_with_the_place_and_the_remedy(data, message, read):
    with pytest.raises(RecordError, match=f"in.csv, at .*{message}"):
        read(data)
    with pytest.raises(RecordError, match=r"in.csv, at "):
        read(data, size=max(5, len(data) // 20))


@pytest.mark.parametrize(
    "data, options, expected",
    [
        ("", {}, []),
        ("a,b", {}, []),
        ('a,b\n"",\n', {}, [{"a": "", "b": ""}]),
        ("a,b\n , \n,\n \n", {}, [{"a": " ", "b": " "}]),
        ("a\n \n\n", {}, [{"a": " "}]),
        ("a\tb\n\t\n\n \n", {"keep_empty_rows": True}, [{"a": "", "b": ""}]),
        ("1,5;2;3\n", {"names": ["a", "b", "c"]}, [{"a": "1,5", "b": "2", "c": "3"}]),
        ("x;y\n", {"names": ["a"]}, [{"a": "x;y"}]),
        ("a,\n1,x\n2,y\n", {"columns": ["a"]}, [{"a": "1"}, {"a": "2"}]),
        ("a\nx;y\nz\n", {}, [{"a": "x;y"}, {"a": "z"}]),
        ("a;b, EUR\nx;1\n", {}, [{"a": "x", "b, EUR": "1"}]),
        (",a\n0, x \n", {}, [{"": "0", "a": " x "}]),
        ("a,b\n\ufeff1,\0\n", {}, [{"a": "\ufeff1", "b": "\0"}]),
        ('a\tb\n"Hi" I said\t"\n', {"quote": None}, [{"a": '"Hi" I said', "b": '"'}]),
        ("a,b,a,c\n1,2,3,4\n", {"columns": ["c", "b"]}, [{"c": "4", "b": "2"}]),
        ("a;b\n1,5;2,5\n", {"schema": {"a": "double"}, "decimal": ","}, [{"a": 1.5, "b": "2,5"}]),
        ("a,b\nNA,\n", {"nulls": ["NA"]}, [{"a": None, "b": ""}]),
    ],
)
def test_odd_files(data, options, expected, read):
    assert read(data, **options) == read(data, size=2, **options) == expected


PIECES = st.sampled_from(["x", "007", "é", ",", '"', '""', "\n", "\r\n", "\r", " ", "1,2,3\n"])
TEXT = st.lists(PIECES, max_size=5).map("".join)
QUOTED = TEXT.map(lambda text: '"' + text.replace('"', '""') + '"')
UNQUOTED = TEXT.map(lambda text: re.sub('^[,\r\n"]+|[,\r\n]', "", text))  # with stray quotes
LINE = st.tuples(QUOTED | st.just("k"), QUOTED | UNQUOTED, QUOTED | UNQUOTED).map(",".join)
BODY = st.lists(st.tuples(LINE, st.sampled_from(["\n", "\r\n", "\r", "\n\n"])), max_size=4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(BODY, st.booleans(), st.integers(1, 9))
def test_every_cut_gives_the_rows_of_pythons_csv(tmp_path_factory, body, is_ended, read_bytes):
    text = "a,b,c\n" + "".join(line + end for line, end in body)
    text = text if is_ended else text.rstrip("\r\n")
    (path := tmp_path_factory.mktemp("cuts") / "in.csv").write_bytes(text.encode())
    expected = list(csv.DictReader(io.StringIO(text, newline="")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_rows, "_FIRST_READ_BYTES", read_bytes)
        patch.setattr(csv_input, "BATCH_BYTES", read_bytes + 4)
        for size in 1, 7, 20, None:  # the first cuts at every byte
            assert rows_of(path, size) == expected


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text('x,"\n', max_size=30), st.integers(1, 4))
def test_the_next_row_is_where_pythons_csv_starts_one_in_any_text(text, read_bytes):
    file = io.StringIO(text)
    ends = [file.tell() for _ in csv.reader(iter(file.readline, ""))]
    source, dialect = Source(io.BytesIO(text.encode()), "text"), Dialect(b",", b'"', 100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_rows, "_FIRST_READ_BYTES", read_bytes)
        for offset in range(len(text)):
            expected = min(end for end in ends if end > offset)
            assert csv_rows.next_row_start(source, 0, offset, dialect) == expected


@pytest.mark.parametrize(
    "row, most", [(b'1,"x"\n', 0.2), (b"1,x\n", 1.2), (b'1,""\n', 1.2)], ids=repr
)
def test_finding_the_splits_reads_a_file_about_once_at_most(row, most):
    class Counted(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += len(data := super().read(size))
            return data

    file, start = Counted(data := row * 400_000), 0
    for offset in range(100_000, len(data), 100_000):
        start = csv_rows.next_row_start(
            Source(file, ""), start, offset, Dialect(b",", b'"', 1 << 25)
        )
    assert file.total < most * len(data)


def test_a_field_may_be_larger_than_a_batch_and_many_splits(read):
    note = "5,looks like a row\n" * 150_000
    data = f'id,note\n1,"{note}"\n2,x\n'
    assert read(data, size=300_000) == [{"id": "1", "note": note}, {"id": "2", "note": "x"}]
    for size in None, 300_000:
        with pytest.raises(RecordError, match=r"in.csv, at .* longer than 100000 .* max_row_bytes"):
            read(data, size=size, max_row_bytes=100_000)


def test_a_split_starts_at_the_usual_byte(tmp_path):
    (path := tmp_path / "in.csv").write_text(CLEAN)
    splits = read_splits(CsvInputFormat(), path, {MAX_SIZE: 20})
    assert [(start, len(rows)) for start, _, rows in splits] == [(0, 1), (20, 1), (40, 1), (60, 0)]


@pytest.mark.parametrize(
    "arrow_type, text, expected",
    [
        ("string", "007", "007"),
        ("int8", " +07 ", 7),
        ("int64", "12.0", 12),
        ("uint64", str(2**64 - 1), 2**64 - 1),
        ("int64", "", None),
        ("float64", "1e300", 1e300),
        ("float64", "-inf", float("-inf")),
        ("float32", "0.5", 0.5),
        ("bool", "TRUE", True),
        (pa.decimal128(5, 2), "1.1", Decimal("1.10")),
        (pa.decimal128(5, 2), "1." + "0" * 50, Decimal("1.00")),
        (pa.decimal128(5, 2), "-15E-1", Decimal("-1.50")),
        ("date32", "2024-01-31", dt.date(2024, 1, 31)),
        ("time64[us]", "10:30:00", dt.time(10, 30)),
        ("timestamp[s]", "2024-01-31 10:30", dt.datetime(2024, 1, 31, 10, 30)),
        ("binary", "AP8=", b"\0\xff"),
    ],
)
def test_a_schema_types_the_columns_that_it_names(arrow_type, text, expected, read):
    assert read(f"a,b\n{text},01\n", {"a": arrow_type}) == [{"a": expected, "b": "01"}]


@pytest.mark.parametrize(
    "arrow_type, text",
    [
        ("int8", "0xFF"),
        ("int8", "300"),
        ("int64", "1.5"),
        ("int64", "1,234"),
        ("int64", "1.000"),
        ("float64", "1,5"),
        ("float64", str(2**53 + 1)),
        ("float64", "1e999"),
        ("float64", "1e-999"),
        ("float32", "0.123456789012"),
        ("bool", "57"),
        (pa.decimal128(5, 2), "1.005"),
        (pa.decimal128(38, 2), "9" * 39),
        (pa.decimal128(5, 0), str(2**128 + 1)),
        (pa.decimal128(5, 2), "1e-100"),
        (pa.decimal256(76, 2), "1e77"),
        ("date32", "01/02/2024"),
        ("timestamp[s]", "2024-01-31 10:30:00.5"),
        ("timestamp[s]", "2024-01-31 10:30+02:00"),
    ],
)
def test_a_value_that_its_type_would_change_is_refused(arrow_type, text, read):
    with pytest.raises(RecordError, match="line 3, offset 7: the field a has the value '"):
        read(f"a;b\n;x\n{text};x\n;x\n", {"a": arrow_type})


@pytest.mark.parametrize(
    "options, message",
    [
        ({"columns": ["nome"]}, r"no column 'nome'; it has \['id', 'name', 'note'\]"),
        ({"schema": {"nome": "int8"}}, "no column 'nome'"),
        ({"schema": {"id": int}}, "Arrow's types"),
        ({"schema": {"id": pa.list_(pa.int8())}}, "cannot be read as list"),
        ({"nulls": [-1]}, "a list of text"),
        ({"columns": "id"}, "a list of"),
        ({"delimiter": "::"}, "one ASCII character"),
        ({"encoding": "hex"}, "no text encoding"),
        ({"encoding": "ascii"}, "at offset 19: the file is not valid in encoding='ascii'"),
    ],
)
def test_bad_arguments(options, message, read):
    with pytest.raises((JobError, RecordError), match=message):
        read(CLEAN, **options)


@pytest.fixture
def table(tmp_path):
    for name, text in {"month=01/a.csv": "x,y\n1,2\n", "month=02/b.csv": "z;x\n3;4\n"}.items():
        (path := tmp_path / "table" / name).parent.mkdir(parents=True)
        path.write_text(text)
    return tmp_path / "table"


def test_each_file_has_its_own_header_and_its_directories_columns(table):
    expected = [{"x": "1", "y": "2", "month": 1}, {"z": "3", "x": "4", "month": 2}]
    assert rows_of(table, None, {"month": "int8"}) == expected
    combined = read_all(CombineFileInputFormat(CsvInputFormat(columns=["month"])), table)
    assert combined == [(None, {"month": "01"}), (None, {"month": "02"})]


def test_a_batch_mapper_gets_the_columns_of_all_files(table, tmp_path):
    def describe(_, rows):
        return rows.field("x"), pa.array([" ".join(rows.type.names)])

    inputs = MultipleInputs()
    inputs.add(table, CsvInputFormat({"x": "int64"}), batch_mapper=describe)
    run(None, tmp_path / "out", input_format=inputs)
    assert (tmp_path / "out/part-r-00000").read_text() == "1\tx y month z\n4\tx y month z\n"


@pytest.mark.parametrize("size", [9, 1000])
def test_bad_rows_can_be_skipped(size, tmp_path):
    (path := tmp_path / "in.csv").write_bytes(b'a,b\n1,x\n2\nn/a,y\n3,\xff\n4,"q"r\n5,z\n')
    options = {"input_format": CsvInputFormat({"a": "int64"}), "mapper": lambda _, row: row.items()}
    counters = run(path, tmp_path / "out", {SKIP: 4, MAX_SIZE: size}, **options)
    lines = (tmp_path / "out/part-r-00000").read_text().splitlines()
    assert sorted(lines) == ["a\t1", "a\t5", "b\tx", "b\tz"]
    assert counters["MAP_SKIPPED_RECORDS"] == 4


def test_an_unclosed_quote_that_swallows_rows_is_never_skipped(tmp_path):
    (path := tmp_path / "in.csv").write_text('a,b\n1,"x\n2,y\n3,z\n')
    with pytest.raises(JobError, match="not closed"):
        run(path, tmp_path / "out", {SKIP: 9}, input_format=CsvInputFormat)


@pytest.mark.parametrize("title", ["Sales,,", "Sales, 2020"])
def test_a_title_is_never_mended_by_skipping_the_table(title, tmp_path):
    (path := tmp_path / "in.csv").write_text(f"{title}\n{CLEAN}")
    with pytest.raises(JobError, match="skip_lines=1"):
        run(path, tmp_path / "out", {SKIP: 9}, input_format=CsvInputFormat)


def test_the_delimiter_of_a_lone_row_is_not_guessed(read):
    with pytest.raises(RecordError, match="could be ',' or ';'"):
        read("1,5;2\n", names=["a", "b"])


def test_a_mappers_error_names_the_line(tmp_path):
    (path := tmp_path / "in.csv").write_text(CLEAN)
    with pytest.raises(JobError, match=r"record at line 5, offset 52 of .*in.csv"):
        run(
            path,
            tmp_path / "out",
            input_format=CsvInputFormat,
            mapper=lambda _, row: [(row["name"][0], 1)],
        )


def test_explain_shows_the_bytes_that_a_quoted_row_borrows(tmp_path):
    (path := tmp_path / "in.csv").write_text('a,b\n1,"x\n2,y\n3,z"\n4,w\n5,v\n')
    settings = {MAX_SIZE: 10, "mapreduce.job.inputformat.class": "CsvInputFormat"}
    (file,) = explain(configuration(path, settings)).files
    found = [(split.records, split.skipped, split.borrowed) for split in file.splits]
    assert found == [(1, 3, 8), (1, 8, 2), (1, 2, 0)]
