"""The stock examples. Their checksums and estimates are those that Hadoop prints."""

import random
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapreduce import Job, SequenceFileInputFormat, SequenceFileOutputFormat
from mapreduce.examples import PROGRAMS, pi, teragen

JAR = "/opt/hadoop/share/hadoop/mapreduce/hadoop-mapreduce-examples-3.3.6.jar"
LOCAL = {"fs.defaultFS": "file:///", "mapreduce.job.ubertask.enable": "true"}
CHECKSUM_OF_100K_ROWS = 214574985129000


@pytest.fixture
def example(command):
    def example(name, *args, status=0):
        generic = [f"-D{setting}={value}" for setting, value in LOCAL.items()]
        outcome = command("hadoop", "jar", JAR, name, *generic, *args)
        assert outcome.status == status, outcome.err
        return outcome

    return example


def parts(directory):
    return [path.read_bytes() for path in sorted(Path(directory).glob("part-*"))]


def records(data):
    return [data[at : at + 100] for at in range(0, len(data), 100)]


def test_wordcount_splits_where_java_does(example):
    Path("a").write_bytes(b" b\ta \x0cb\r\n\n\xff x\x0by")
    Path("b").write_text("a\u3000b a\x1c")
    example("wordcount", "a", "b", "out")
    expected = b"a\t1\na\x1c\t1\na\xe3\x80\x80b\t1\nb\t2\nx\x0by\t1\n\xff\t1\n"
    assert parts("out") == [expected]


@pytest.mark.parametrize(
    "args, expected",
    [
        (["dfs[a-z.]+"], "2\tdfs.class\n1\tdfsadmin\n1\tdfs.file\n"),
        ([r"dfs(\.\w+)?", 1], "2\t.class\n1\t.file\n"),
        (["nothing"], ""),
    ],
)
def test_grep_ranks_matches(args, expected, example, tmp_path):
    Path("in").write_bytes("dfs.class dfsadmin\nnone\ndfs.fileé dfs.class".encode() + b"\xff")
    example("grep", "in", "out", *args)
    assert parts("out") == [expected.encode()]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_grep_refuses_a_bad_pattern_and_tidies_up_after_a_failure(example, tmp_path):
    assert "Bad regular expression" in example("grep", "in", "out", "(", status=1).err
    assert "No group 2" in example("grep", "in", "out", "(a)", 2, status=1).err
    assert "Input path does not exist" in example("grep", "in", "out", "a", status=1).err
    assert not list(tmp_path.iterdir())


def test_secondarysort_groups_by_the_first_number(example):
    Path("in").write_text("2 10\n-1 5\n\n2 -3 x\n4\n2 9\n20000000 1\n")
    example("secondarysort", "-Dmapreduce.job.reduces=3", "in", "out")
    rule = "-" * 48 + "\n"
    # 20000000 * 127 overflows an int, to -1754967296.
    expected = ["", f"{rule}-1\t5\n{rule}4\t0\n", f"{rule}2\t-3\n2\t9\n2\t10\n{rule}20000000\t1\n"]
    assert parts("out") == [part.encode() for part in expected]


@pytest.mark.parametrize("name", ["wordcount", "secondarysort"])
def test_blank_lines_give_empty_output(name, example):
    Path("in").write_text("\n \n")
    example(name, "in", "out")
    assert parts("out") == [b""]


def test_secondarysort_shows_the_word_that_is_no_number(example):
    Path("in").write_text("1 2\nthree 4\n")
    assert "'three'" in example("secondarysort", "in", "out", status=1).err


def test_sort_reads_and_writes_sequence_files(example):
    Path("text").write_text("pear\nfig\n")
    as_bytes = Job(mapper=lambda offset, line: [(line.encode(), b"\1")], reducers=0, conf=LOCAL)
    as_bytes.output_format = SequenceFileOutputFormat
    as_bytes.run("text", "in")
    assert "The job took" in example("sort", "in", "out").out
    Job(input_format=SequenceFileInputFormat, reducers=0, conf=LOCAL).run("out", "shown")
    assert parts("shown") == [b"66 69 67\t01\n70 65 61 72\t01\n"]


def test_sort_in_total_order_shares_the_keys_out(example):
    lines = [b"%d\tv\n" % number for number in random.Random(1).sample(range(10**6), 9000)]
    Path("in").write_bytes(b"".join(lines))
    example(
        *("sort", "-Dmapred.max.split.size=9000", "-r", 3, "-totalOrder", 0.5, 1000, 0),
        *("-inFormat", "org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat"),
        *("-outFormat", "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat"),
        *("-outKey", "org.apache.hadoop.io.Text", "-outValue", "org.apache.hadoop.io.Text"),
        *("in", "out"),
    )
    assert b"".join(parts("out")) == b"".join(sorted(lines))
    assert all(2700 < part.count(b"\n") < 3300 for part in parts("out"))


@pytest.mark.parametrize(
    "maps, samples, estimate",
    [(2, 5, "3.6"), (10, 100, "3.148"), (16, 1000, "3.1425"), (10, 1_000_000, "3.1415844")],
)
def test_pi_is_hadoops_estimate(maps, samples, estimate, example, tmp_path):
    assert re.sub(r"in [\d.]+ sec", "in N sec", example("pi", maps, samples).out).splitlines() == [
        f"Number of Maps  = {maps}",
        f"Samples per Map = {samples}",
        *(f"Wrote input for Map #{number}" for number in range(maps)),
        "Starting Job",
        "Job Finished in N seconds",
        f"Estimated value of Pi is {estimate:0<22}",
    ]
    assert not list(tmp_path.iterdir())


@given(st.integers(0, 10**15), st.integers(0, 30), st.sampled_from([2, 3]))
def test_halton_numbers_are_mirrored_digits(first, more, base):
    mirrored = [np.base_repr(number, base)[::-1] for number in range(first, first + more + 1)]
    expected = [int(digits, base) / base ** len(digits) for digits in mirrored]
    assert pi.halton(first, first + more, base).tolist() == pytest.approx(expected, abs=1e-15)


def test_teragen_writes_hadoops_bytes_and_terasort_validates(command, fs, workdir):
    def example(name, *args):
        outcome = command("hadoop", "jar", JAR, name, "-Ddfs.blocksize=1m", *args)
        assert outcome.status == 0, outcome.err
        return outcome.err

    def read(directory):
        return [fs.read_bytes(file.path) for file in fs.glob(f"{workdir}/{directory}/part-*")]

    log = example("teragen", "-Dmapred.map.tasks=3", "100k", f"{workdir}/in")
    assert f"\tCHECKSUM={CHECKSUM_OF_100K_ROWS}\n" in log
    assert list(map(len, read("in"))) == [3333400, 3333300, 3333300]
    generated = records(b"".join(read("in")))
    assert sum(map(zlib.crc32, generated)) == CHECKSUM_OF_100K_ROWS
    assert [int(record[12:44], 16) for record in generated] == list(range(100_000))

    example("terasort", "-Dmapreduce.job.reduces=5", f"{workdir}/in", f"{workdir}/sorted")
    assert b"".join(read("sorted")) == b"".join(sorted(generated))
    assert all(1_900_000 < len(part) < 2_100_000 for part in read("sorted"))

    example("teravalidate", f"{workdir}/sorted", f"{workdir}/report")
    assert read("report") == [b"checksum\t%x\n" % CHECKSUM_OF_100K_ROWS]


def test_teragen_can_start_at_any_row():
    row = 10**12
    one, two = (int.from_bytes(number.tobytes()) for number in teragen.random_numbers(row)[:2])
    assert two == (teragen.A * one + teragen.C) % teragen.M
    assert teragen.random_numbers(row - 5000)[5000].tobytes() == one.to_bytes(16)


@pytest.mark.parametrize("rows", [0, 1])
def test_terasort_takes_fewer_rows_than_tasks(rows, example):
    example("teragen", rows, "in")
    example("terasort", "-Dmapreduce.job.reduces=3", "in", "out")
    assert list(map(len, parts("in"))) == [100 * rows, 0]
    assert b"".join(parts("out")) == b"".join(parts("in"))


def test_teravalidate_reports_each_disorder(example):
    def shown(number):
        return number.to_bytes(10).hex(" ")

    Path("in").mkdir()
    for name, keys in {"part-0": [1, 3, 2], "part-1": [], "part-2": [1, 1]}.items():
        Path("in", name).write_bytes(b"".join(key.to_bytes(10) + bytes(90) for key in keys))
    example("teravalidate", "in", "out")
    assert parts("out")[0].decode().splitlines()[1:] == [
        f"error\tmisorder in part-0 between {shown(3)} and {shown(2)}",
        "error\tbad key partitioning:",
        f"  file part-0:end key {shown(2)}",
        f"  file part-2:begin key {shown(1)}",
    ]


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_example_without_arguments_prints_its_usage(name, command):
    outcome = command("hadoop", "jar", JAR, name)
    assert outcome.status in (1, 2)
    assert name in outcome.err.lower()


@pytest.mark.parametrize("args", [[], ["sudoku"]])
def test_the_jar_lists_its_programs(args, command):
    outcome = command("hadoop", "jar", JAR, *args)
    assert outcome.status == 255
    assert all(f"\n  {name}: " in outcome.err for name in PROGRAMS)
