import bz2
import gzip
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mapreduce import Job, TextInputFormat, splits
from mapreduce.formats.compression import CODECS
from minidoop.config import Configuration

SITE_FLOW = (Path(__file__).parents[2] / "examples/data/HTTP_SITE_FLOW.log").read_bytes()
FORMAT = "mapreduce.job.inputformat.class"


def store(fs, path, data, block_size):
    with fs.create(path, block_size=block_size, overwrite=True) as file:
        file.write(data)
    return path


def columns(explanation, *names):
    return [tuple(split[name] for name in names) for split in explanation["splits"]]


def options(conf):
    return [f"-D{name}={value}" for name, value in conf.items()]


def offsets_read_by_tasks(source, target, conf):
    """Run a real job; return each map task's split, and the offsets of the records it read."""

    def note(offset, line, context):
        yield f"{context.split.start}+{context.split.length}", offset

    conf = conf | {"mapreduce.job.ubertask.enable": True}
    Job(mapper=note, reducers=0, conf=conf).run(source, f"file:{target}", verbose=False)
    read = {}
    for part in target.glob("part-*"):
        for split, offset in map(str.split, part.read_text().splitlines()):
            read.setdefault(split, []).append(int(offset))
    return read, len(list(target.glob("part-*")))


def test_eight_lines_in_64_byte_blocks_make_three_splits(command, fs, workdir):
    path = store(fs, f"{workdir}/flow.log", SITE_FLOW, 64)
    explanation = command("explain", path, "--json")
    assert columns(explanation, "start", "length", "records", "skipped", "borrowed") == [
        (0, 64, 3, 0, 2),
        (64, 64, 3, 2, 3),
        (128, 46, 2, 3, 0),
    ]
    blocks = fs.locate(path).blocks
    for split, block in zip(explanation["splits"], blocks, strict=True):
        assert split["hosts"] == list(block.hosts)
        assert sorted(split["datanodes"]) == sorted(block.nodes)
    drawing = command("explain", path)
    assert "max(1, min(∞, 64)) = 64 bytes" in drawing
    assert r"綜合門戶\t15\t193 ✂ 8\r\n" in drawing


PIECES = st.sampled_from([b"a", b"aa", b"word", b"\n", b"\r", b"\r\n", "é視".encode(), b"\xff"])
VARIANTS = st.sampled_from(
    [
        {},
        {"textinputformat.record.delimiter": "aa"},
        {"mapred.mapper.new-api": "false", "mapreduce.job.maps": 3},
        {splits.MIN_SIZE: 9},
        {FORMAT: "NLineInputFormat", "mapreduce.input.lineinputformat.linespermap": 2},
    ]
)


@settings(max_examples=60)
@given(st.lists(PIECES, max_size=20).map(b"".join), st.integers(3, 30), VARIANTS)
@example(b"a\n" + b"x" * 50_000 + b"\nb\n" + b"y" * 9000, 20_000, {})
@example(b"ab\n" + b"x" * 12 + b"\nc\n", 4, {})
def test_explain_equals_what_map_tasks_read(command, tmp_path_factory, data, size, variant):
    folder = tmp_path_factory.mktemp("explained")
    (folder / "in").write_bytes(data)
    conf, source = {splits.MAX_SIZE: size, **variant}, f"file:{folder}/in"
    explained = command("explain", source, "--json", *options(conf))["splits"]
    read, tasks = offsets_read_by_tasks(source, folder / "out", conf)

    assert len(explained) == tasks
    record_ends = dict(pairwise([*sorted(at for own in read.values() for at in own), len(data)]))
    for split in explained:
        offsets = read.pop(f"{split['start']}+{split['length']}", [])
        assert split["records"] == len(offsets)
        if not offsets:
            assert (split["skipped"], split["borrowed"]) == (split["length"], 0)
            continue
        assert split["start"] + split["skipped"] == offsets[0]
        assert split["start"] + split["length"] + split["borrowed"] == record_ends[offsets[-1]]
        if split["borrowed"]:
            assert split["straddler"]["offset"] == offsets[-1]
    assert not read
    assert "a map task for each" in command("explain", source, *options(conf))


def test_a_short_tail_joins_the_last_split(command, fs, workdir):
    path = store(fs, f"{workdir}/tail", b"123456789\n" * 21, 100)
    assert columns(command("explain", path, "--json"), "start", "length") == [(0, 100), (100, 110)]


def test_compressed_files_in_a_directory_are_counted(command, fs, workdir):
    store(fs, f"{workdir}/a.gz", gzip.compress(SITE_FLOW), 64)
    store(fs, f"{workdir}/b.bz2", bz2.compress(SITE_FLOW), 64)
    store(fs, f"{workdir}/c", b"", 64)
    explanation = command("explain", workdir, "--json")
    assert [file["splittable"] for file in explanation["files"]] == [False, True, True]
    assert sum(split["records"] for split in explanation["splits"]) == 16
    assert "cuts this file nowhere" in command("explain", workdir)


def test_pages_and_jobs_agree_on_what_cannot_be_split():
    is_splittable = TextInputFormat().is_splittable
    whole = {c.extension for c in CODECS if not is_splittable(c.extension, Configuration())}
    assert whole == set(splits.UNSPLITTABLE_SUFFIXES)


def test_a_large_file_is_counted_only_on_request(command, tmp_path):
    (tmp_path / "large").write_bytes((b"x" * 1023 + b"\n") * (33 << 10))
    args = ("explain", f"file:{tmp_path}/large", f"-D{splits.MAX_SIZE}=20m", "--json")
    assert columns(command(*args), "records", "skipped") == [(None, 0), (None, 1024)]
    assert columns(command(*args, "--count"), "records") == [(20 * 1024 + 1,), (13 * 1024 - 1,)]


def test_many_splits_are_drawn_in_part_and_listed_in_full(command, tmp_path):
    (tmp_path / "many").write_bytes(b"123456789\n" * 10_000)
    args = ("explain", f"file:{tmp_path}/many", f"-D{splits.MAX_SIZE}=250")
    assert "400 splits, a map task for each.\nThe first 12 are shown" in command(*args)
    assert sum(split["records"] for split in command(*args, "--json")["splits"]) == 10_000


def test_utf16_is_one_split(command, tmp_path):
    (tmp_path / "wide").write_text("a line\n" * 50, "utf-16")
    args = ("explain", f"file:{tmp_path}/wide", f"-D{splits.MAX_SIZE}=100")
    [split] = command(*args, "--json")["splits"]
    assert (split["length"], split["records"], split["straddler"]) == (702, 50, None)
    assert "1 split" in command(*args)


def test_formats_other_than_text_are_counted(command, tmp_path):
    (tmp_path / "in").write_bytes(bytes(100))
    conf = {FORMAT: "FixedLengthInputFormat", "fixedlengthinputformat.record.length": 10}
    args = ("explain", f"file:{tmp_path}/in", *options(conf | {splits.MAX_SIZE: 45}))
    assert columns(command(*args, "--json"), "start", "records") == [(0, 5), (45, 4), (90, 1)]
    assert "3 splits" in command(*args)


def test_a_file_cannot_drive_the_terminal(command, tmp_path):
    (tmp_path / "\x1b").write_bytes(b"abc\x1b[2Jdef\nghi\n")
    drawing = command("explain", f"file:{tmp_path}", f"-D{splits.MAX_SIZE}=5")
    assert "\x1b" not in drawing
    assert r"abc\x1b[ ✂ 2Jdef\n" in drawing


@pytest.mark.parametrize(
    "name, more, cause",
    [
        ("absent", [], "Input path does not exist"),
        ("in", [f"-D{FORMAT}=CombineTextInputFormat"], "one range of one file"),
        ("in", [f"-D{splits.MAX_SIZE}=big"], "Bad value 'big'"),
        ("in", [f"-D{FORMAT}=Nothing"], "there is no such InputFormat"),
    ],
)
def test_bad_input_gets_one_line(command, tmp_path, name, more, cause):
    (tmp_path / "in").write_text("a\nb\n")
    (line,) = command("explain", f"file:{tmp_path}/{name}", *more, status=1).splitlines()
    assert cause in line
