import io
import re
from itertools import count, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mapreduce
from mapreduce import (
    CombineSequenceFileInputFormat,
    FileSplit,
    IntWritable,
    JobError,
    SequenceFileAsTextInputFormat,
    SequenceFileInputFormat,
    SequenceFileOutputFormat,
    Text,
    VLongWritable,
)
from mapreduce.formats.as_text import as_text
from mapreduce.formats.compression import CODECS, codec, codec_named
from mapreduce.formats.sequence import reading
from mapreduce.formats.sequence.header import Header
from mapreduce.formats.source import DamagedFileError, Source
from tests.formats.support import (
    MAX_SIZE,
    VECTORS,
    as_str,
    compressed,
    configuration,
    raw,
    read_all,
    read_split,
    read_splits,
    run,
    vectors,
    write_records,
)

FILES = VECTORS / "sequencefiles"
CASES = vectors("sequencefiles/index.json")
SNAPPY = codec_named("snappy")
MODES = {"none": {}, "record": compressed(SNAPPY, "RECORD"), "block": compressed(SNAPPY, "BLOCK")}
every_mode = pytest.mark.parametrize("mode", MODES)


def text_of(data):
    return b"".join(as_text(io.BytesIO(data), "name"))


def header_of(path):
    return Header.read(Source(io.BytesIO(path.read_bytes()), path.name))


def records_of(case):
    def item(kind, value):
        if kind == "FloatWritable":
            return float(np.float32(value))
        convert = {"Text": as_str, "BytesWritable": raw, "DoubleWritable": float}.get(kind)
        return convert(value) if convert else value

    return [(item(case["key_type"], k), item(case["value_type"], v)) for k, v in case["records"]]


def test_hadoops_files_are_read_and_printed():
    for case in CASES:
        path = FILES / case["file"]
        assert repr(read_all(SequenceFileInputFormat(), path)) == repr(records_of(case)), path
        assert text_of(path.read_bytes()) == raw(case["text"]), path
        metadata = {name: as_str(value) for name, value in case["metadata"].items()}
        assert header_of(path).metadata == metadata
        for sweep in case.get("sweep", ()):
            splits = read_splits(SequenceFileInputFormat(), path, {MAX_SIZE: sweep["split_size"]})
            assert [[*split[:2], len(split[2])] for split in splits] == sweep["splits"]


def test_uncompressed_files_are_hadoops_bytes_but_for_the_marker(tmp_path):
    for case in CASES:
        if case["compression"] == "NONE" and "sweep" not in case:
            theirs = FILES / case["file"]
            types = getattr(mapreduce, case["key_type"]), getattr(mapreduce, case["value_type"])
            writing = SequenceFileOutputFormat(types, metadata=header_of(theirs).metadata)
            ours = write_records(tmp_path / theirs.name, records_of(case), writing) / "part-m-00000"
            markers = header_of(ours).marker, header_of(theirs).marker
            assert ours.read_bytes().replace(*markers) == theirs.read_bytes()


@pytest.mark.parametrize("name", ["none", "record-snappy", "block-snappy"])
def test_splits_meet_at_sync_markers_wherever_they_are_cut(name, monkeypatch):
    monkeypatch.setattr(reading, "_FIRST_READ_BYTES", 700)
    path = FILES / f"many-syncs.{name}.seq"
    data, conf = path.read_bytes(), configuration()
    whole = read_all(SequenceFileInputFormat(), path)
    markers = [found.start() for found in re.finditer(re.escape(header_of(path).marker), data)]
    cuts = {1, 4, *(at + shift for at in markers[:3] + markers[-1:] for shift in range(-6, 19))}
    for edges in [*([0, cut, len(data)] for cut in cuts), [0, *sorted(cuts), len(data)]]:
        splits = [FileSplit(str(path), start, end - start) for start, end in pairwise(edges)]
        parts = [read_split(SequenceFileInputFormat(), split, conf) for split in splits]
        assert [record for part in parts for record in part] == whole, edges


@every_mode
def test_our_files_can_be_split(mode, tmp_path):
    records = [(number, f"{hash((number, 1.5)):x}" * (number % 20)) for number in range(15_000)]
    given = MODES[mode] | {"io.seqfile.compress.blocksize": 200_000}
    out = write_records(tmp_path, records, SequenceFileOutputFormat, given)
    splits = read_splits(SequenceFileInputFormat(), out, {MAX_SIZE: 1})
    assert sum(bool(found) for *_, found in splits) >= 3
    assert [record for *_, found in splits for record in found] == records


@every_mode
def test_a_record_may_be_larger_than_any_buffer(mode, tmp_path):
    records = [("a", b""), ("b" * 70_000, bytes(range(256)) * 12_000), ("c", b"\xff" * 30)]
    out = write_records(tmp_path, records, SequenceFileOutputFormat, MODES[mode])
    assert read_all(SequenceFileInputFormat(), out, {MAX_SIZE: 1}) == records


INTEGERS = st.integers(-(2**63), 2**63 - 1)
SCALARS = [st.text(max_size=200), st.binary(), INTEGERS, st.floats(), st.booleans(), st.none()]
SIDES = st.sampled_from(SCALARS) | st.lists(st.sampled_from(SCALARS), min_size=1, max_size=3).map(
    lambda fields: st.tuples(*fields)
)
_numbers = count()


@settings(max_examples=80)
@given(st.data(), SIDES, SIDES, st.sampled_from(CODECS), st.sampled_from(list(MODES)))
def test_what_is_written_is_read(tmp_path, data, keys, values, codec, mode):
    records = data.draw(st.lists(st.tuples(keys, values), max_size=20))
    directory = tmp_path / str(next(_numbers))
    out = write_records(directory, records, SequenceFileOutputFormat, compressed(codec, mode))
    assert repr(read_all(SequenceFileInputFormat(), out)) == repr(records)


def test_variable_length_integers_of_every_size_read_back(tmp_path):
    edges = [sign * 2**power + step for sign in (1, -1) for power in range(63) for step in (-1, 0)]
    records = [(number, None) for number in [*edges, -112, -113, 2**63 - 1, -(2**63)]]
    out = write_records(tmp_path, records, SequenceFileOutputFormat((VLongWritable, None)))
    assert read_all(SequenceFileInputFormat(), out) == records


def test_an_empty_part_has_the_declared_types(tmp_path):
    out = write_records(tmp_path, [], SequenceFileOutputFormat, output_types=(Text, IntWritable))
    assert header_of(out / "part-m-00000")[:2] == (Text, IntWritable)


def test_the_text_form_gives_what_hadoop_prints():
    found = read_all(SequenceFileAsTextInputFormat(), FILES / "boolean-bytes.block-lz4.seq")
    assert found == [("true", "00 01 fe ff"), ("false", ""), ("true", "ff ff ff ff 0a")]


def test_small_files_may_be_combined():
    found = read_all(CombineSequenceFileInputFormat(), FILES / "null-text.*")
    assert found == [(None, "first"), (None, ""), (None, "last")] * 11


def test_both_formats_go_by_hadoops_names(tmp_path):
    given = {
        "mapred.input.format.class": "org.apache.hadoop.mapred.SequenceFileInputFormat",
        "mapreduce.job.outputformat.class": (
            "org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat"
        ),
    }
    run(FILES / "int-long.none.seq", tmp_path / "out", given)
    assert header_of(tmp_path / "out/part-r-00000").key_type == IntWritable


@pytest.mark.parametrize(
    "records, message",
    [
        ([("a", [1])], "values must all be of one type.*got list"),
        ([(1, "a"), ("b", "a")], "keys must all be of one type.*got int and str"),
        ([("a", 2**63)], f"got int {2**63}"),
        ([("a", (1, None)), ("a", (1, "x"))], "got NoneType and str in field 1"),
        ([("a", (1,)), ("a", (1, 2))], "got tuples of 1 and of 2 fields"),
        ([("a", 1)] * 16 + [("a", 1.5)] * 64, "expected LongWritable, received DoubleWritable"),
    ],
)
def test_records_that_have_no_one_writable_are_refused(records, message, tmp_path):
    with pytest.raises(JobError, match=message):
        write_records(tmp_path, records, SequenceFileOutputFormat)


def test_an_unknown_compression_type_is_refused(tmp_path):
    with pytest.raises(JobError, match="expected NONE, RECORD or BLOCK"):
        write_records(tmp_path, [], SequenceFileOutputFormat, compressed(SNAPPY, "FILE"))


def test_text_that_starts_like_a_sequence_file_is_text():
    assert text_of(b"SEQUENCE 1\n") == b"SEQUENCE 1\n"


PLAIN = (FILES / "text-text.none.seq").read_bytes()
IN_BLOCKS = (FILES / "text-text.block-gzip.seq").read_bytes()
FIRST_BLOCK = IN_BLOCKS.index(b"\xff\xff\xff\xff") + 20
DAMAGE = {
    "at offset 0: not a SequenceFile": b"a line of text",
    "at offset 3: SequenceFile version 7": b"SEQ\7" + PLAIN[4:],
    "at offset 4: unknown Writable class 'org.apache.hadoop.io.Tent'": PLAIN.replace(
        b"Text", b"Tent", 1
    ),
    "at offset 4: the header claims more": b"SEQ\6\x8c\x7f\xff\xff\xff",
    "unknown codec '.*LzopCodec'": IN_BLOCKS.replace(b"Gzip", b"Lzop"),
    "at offset 78: a record claims 2147483647 bytes": PLAIN[:78] + b"\x7f\xff\xff\xff" + PLAIN[82:],
    "at offset 78: .*a key is longer": PLAIN[:82] + b"\1" + PLAIN[83:],
    "at offset 78: .*bytes are no Text": PLAIN[:86] + b"\x7f" + PLAIN[87:],
    "inside a record; it is truncated": PLAIN[:-1],
    "inside a block; it is truncated": IN_BLOCKS[:-1],
    "a sync marker is wrong": IN_BLOCKS[: FIRST_BLOCK - 1] + b"??" + IN_BLOCKS[FIRST_BLOCK + 1 :],
    "a block claims 2147483647 records": IN_BLOCKS[:FIRST_BLOCK] + b"\x8c\x7f\xff\xff\xff",
    "lengths do not match": IN_BLOCKS[:FIRST_BLOCK] + b"\4" + IN_BLOCKS[FIRST_BLOCK + 1 :],
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named_with_its_path_and_offset(message, tmp_path):
    (path := tmp_path / "in.seq").write_bytes(DAMAGE[message])
    with pytest.raises(JobError, match=rf"in\.seq, .*{message}"):
        run(path, tmp_path / "out", input_format=SequenceFileInputFormat)


def test_a_block_may_not_unpack_past_the_limit(monkeypatch):
    monkeypatch.setattr(codec, "MAX_FIELD_BYTES", 100_000)
    bomb = codec_named("gzip").pack(bytes(200_000))
    block = b"\1\x8e" + len(bomb).to_bytes(2) + bomb
    with pytest.raises(DamagedFileError, match="unpacks to more than the limit"):
        text_of(IN_BLOCKS[:FIRST_BLOCK] + block)
