"""Between user functions, records are kept exactly, in bounded batches, and are never dropped."""

import contextlib
from itertools import starmap

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapreduce import (
    Column,
    FloatWritable,
    InputFormat,
    InputSplit,
    IntWritable,
    Job,
    JobError,
    LongWritable,
    Partitioner,
    RecordError,
    RecordReader,
    SequenceFileInputFormat,
    SequenceFileOutputFormat,
)
from mapreduce.records import Collector
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.records.to_python import Ticks
from mapreduce.stages.batch_results import as_batches
from mapreduce.stages.reducers import GroupReducer
from tests.formats.support import read_all


def values_of(side):
    return [value for batch in as_batches(("key", side)) for value in batch.values.to_list()]


NS_TIME, NS_STAMP = pa.time64("ns"), pa.timestamp("ns")
SIDES = {
    "ints and floats": ([1, 2.5, True], [1, 2.5, True]),
    "NumPy's scalars": ([np.int8(1), (np.float32(0.5),)], [1, (0.5,)]),
    "big integers": (range(2**64, 2**64 + 2), [2**64, 2**64 + 1]),
    "uint64": (np.array([2**64 - 1], "u8"), [2**64 - 1]),
    "big-endian": (np.array([1], ">i4"), [1]),
    "float32": (np.array([0.1], "f4"), [0.10000000149011612]),
    "masked": (np.ma.array([1, 2], mask=[0, 1]), [1, None]),
    "nanoseconds": (np.array([1], "M8[ns]"), [np.datetime64(1, "ns")]),
    "structured": (np.array([(1, 2)], "i4,m8[ns]"), [(1, np.timedelta64(2, "ns"))]),
    "a matrix": (np.array([[1, 2], [3, 4]]), [np.array([1, 2]), np.array([3, 4])]),
    "no dimensions": (np.array(7), [7]),
    "a bytearray": (bytearray(b"ab"), [bytearray(b"ab")]),
    "pandas objects": (pd.Series([1, 2.5], dtype=object), [1, 2.5]),
    "pandas NaN": (pd.Series([np.nan]), [float("nan")]),
    "pandas nulls": (pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
    "structs beside a null": (pa.array([{"a": {"b": 1}}, None]), [((1,),), None]),
    "GBK beside a null": (pa.array([b"\xb2", None]).view(pa.string()), ["\udcb2", None]),
    "a lone surrogate": (["\ud800"], ["\ud800"]),
    "a time's nanoseconds": (pa.array([[1]], pa.list_(NS_TIME)), [[Ticks(1, NS_TIME)]]),
    "the lowest timestamp": (pa.array([-(2**63)], NS_STAMP), [Ticks(-(2**63), NS_STAMP)]),
    "an Arrow scalar": (pa.scalar(1, NS_TIME), [Ticks(1, NS_TIME)]),
    "an iterator": (map(abs, [-1, -2]), [1, 2]),
    "one record with a list": ({"ids": [1, 2]}, [{"ids": [1, 2]}]),
}


@pytest.mark.parametrize(("side", "expected"), SIDES.values(), ids=SIDES)
def test_a_batch_mappers_values_are_kept_exactly(side, expected):
    assert repr(values_of(side)) == repr(expected)


AMBIGUOUS = {
    "dict": ([1, 2], {"y": np.arange(2)}),
    "tuple": ([1, 2], (pa.array([1, 2]), 1)),
    "nested": (None, {"a": (pd.Series([1, 2]),)}),
    "list in values": ([1, 2], ([10, 20], 1)),
    "list in keys": (([1, 2], "a"), [1, 2]),
}


@pytest.mark.parametrize("result", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_a_column_inside_a_single_value_is_refused(result):
    with pytest.raises(RecordError, match="holds an array or a list"):
        list(as_batches(result))


@pytest.mark.parametrize("make", [pa.table, pa.record_batch, pd.DataFrame])
def test_a_table_gives_a_named_tuple_for_each_row(make):
    table = make({"n": [1, 2], "s": ["a", None]})
    (batch,) = as_batches((table, table))
    for side in batch.keys, batch.values:
        assert side.to_list() == [(1, "a"), (2, None)]
        assert {row._fields for row in side.to_list()} == {("n", "s")}


def test_keys_stay_with_their_rows_when_a_table_is_cut():
    chunks = [[f"{n}".ljust(LARGE) for n in range(20)], [], [None]]
    table = pa.table({"s": pa.chunked_array(chunks, pa.string())})
    pairs = [pair for batch in as_batches((np.arange(21), table)) for pair in batch.pairs()]
    assert pairs == [(n, (text,)) for n, text in enumerate(table["s"].to_pylist())]


@pytest.mark.parametrize("reducer", [None, lambda key, rows: [(key, row) for row in rows]])
def test_a_sequence_file_stores_named_structs_as_tuples(run, reducer):
    rows = pa.table({"a": [1], "b": ["x"]})
    options = {"reducer": reducer, "output_format": SequenceFileOutputFormat}
    run(Job(batch_mapper=lambda *_: iter([(rows, rows), ((2, "y"), (2, "y"))]), **options), "a")
    assert read_all(SequenceFileInputFormat(), run.output) == [((1, "x"),) * 2, ((2, "y"),) * 2]


@pytest.mark.parametrize("values", [[1, 2.5], ["a", b"b"], [{"n": [1]}, {"n": [0.5]}], [2**70]])
def test_a_batch_mapper_is_never_given_altered_values(values):
    with pytest.raises(RecordError, match="Use a plain mapper"):
        Column.of(values).to_arrow()


def test_a_batch_mapper_is_given_objects_that_arrow_can_hold():
    rows = [{"n": [1], "x": None}, None, {"n": [], "x": 0.5}]
    assert Column.of(rows).to_arrow().to_pylist() == rows


VIEWS = {
    "numpy": lambda buffer: buffer,
    "arrow": pa.array,
    "chunked": lambda buffer: pa.chunked_array([buffer]),
    "struct": lambda buffer: pa.StructArray.from_arrays([pa.array(buffer)], ["n"]),
    "dictionary": lambda buffer: pa.DictionaryArray.from_arrays([0], pa.array(buffer)),
    "pandas": lambda buffer: pd.Series(buffer, copy=False),
    "binary": lambda buffer: pa.Array.from_buffers(
        pa.binary(), 1, [None, pa.py_buffer(np.array([0, 8], "i4")), pa.py_buffer(buffer)]
    ),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_batch_mapper_may_refill_its_buffer(view):
    buffer = np.ones(1, np.int64)
    (batch,) = as_batches((view(buffer), view(buffer)))
    before = list(batch.pairs())
    buffer[:] = 2
    assert list(batch.pairs()) == before


def test_a_column_does_not_share_numpys_memory():
    column = Column.of_numbers(buffer := np.ones(1, np.int64))
    buffer[:] = 2
    assert column.to_list() == [1]


UNFIT = {
    "too many digits": (16_777_217.0, FloatWritable, "value 16777217.0 does not fit in Float"),
    "too large": (1e300, FloatWritable, r"value 1e\+300 does not fit in FloatWritable"),
    "too small": (1e-60, FloatWritable, "value 1e-60 does not fit in FloatWritable"),
    "beyond 64 bits": (2**63, LongWritable, f"value {2**63} does not fit in LongWritable"),
    "a bool": (True, IntWritable, "in a value: expected IntWritable, received bool"),
}


@pytest.mark.parametrize(("value", "writable", "message"), UNFIT.values(), ids=UNFIT)
def test_a_declared_type_that_cannot_hold_a_value_fails(run, value, writable, message):
    with pytest.raises(JobError, match=message):
        run(Job(mapper=lambda at, line: [(1, value)], output_types=(None, writable)))


@given(st.floats(width=32))
def test_a_float_writable_takes_any_float32_and_its_shortest_digits(number):
    column = Column.of([number, float(str(np.float32(number)))]).converted(FloatWritable)
    assert repr(column.to_list()) == repr([number, number])


def test_a_declared_type_takes_values_that_once_had_other_neighbours():
    assert Column.of([1, "a"])[:1].converted(IntWritable).to_list() == [1]


@pytest.mark.parametrize("reducers", [1, 3])
def test_sequence_files_refuse_a_mixture_with_any_number_of_reducers(run, reducers):
    def job(*values):
        return Job(
            mapper=lambda at, line: [(0, 0), (1, 1)],
            reducer=lambda key, _: [(key, values[key])],
            reducers=reducers,
            output_format=SequenceFileOutputFormat,
        )

    assert len(run(job(1, 2)).parts) == reducers
    with pytest.raises(JobError, match="SequenceFile"):
        run(job(1, 2.5))
    assert not run.output.exists()


def test_float_and_double_keys_do_not_go_to_two_reducers(run):
    sources = []
    for writable in FloatWritable, None:
        stored = SequenceFileOutputFormat((writable, None))
        run(Job(mapper=lambda at, line: [(1.5, 1)], output_format=stored))
        sources.append(run.output)
    job = Job(input_format=SequenceFileInputFormat, reducers=7, conf=run.settings)
    with pytest.raises(JobError, match="FloatWritable"):
        job.run(sources, run.directory / "mixed", verbose=False)


LARGE = 200_000
RECORDS = {
    "value": lambda size: (1, "x" * size),
    "key": lambda size: (b"x" * size, 1),
    "field": lambda size: (1, (1, "x" * size)),
    "object": lambda size: (["x" * size], None),
}


@settings(max_examples=20)
@given(
    st.sampled_from(list(RECORDS.values())),
    st.lists(st.sampled_from([[1] * 1500, [LARGE] * 30]), min_size=2, max_size=3),
    st.booleans(),
)
def test_batches_are_bounded_whatever_came_before(record, stretches, written):
    pairs, batches = [record(size) for sizes in stretches for size in sizes], []
    collector = Collector(batches.append)
    list(starmap(collector.write, pairs)) if written else collector.collect(pairs)
    collector.flush()

    assert max(batch.nbytes for batch in batches) < 2 * BATCH_BYTES
    assert [pair for batch in batches for pair in batch.pairs()] == pairs


def test_one_large_value_for_all_rows_is_repeated_a_few_at_a_time():
    sizes = [(len(batch), batch.nbytes) for batch in as_batches((np.arange(99), "x" * LARGE))]
    assert sum(rows for rows, _ in sizes) == 99
    assert max(size for _, size in sizes) <= 2 * BATCH_BYTES


@pytest.mark.parametrize("partitioner", [None, lambda key, value, parts: key % parts])
def test_a_combiner_that_gives_more_than_a_buffer_spills_as_it_goes(run, partitioner):
    spilled = []

    def inflate(key, values, context):
        for value in values:
            spilled.append(context.counters["Spilled Records"])
            yield key, value.ljust(LARGE)

    job = Job(
        mapper=lambda at, line: [(number % 4, str(number)) for number in range(80)],
        combiner=inflate,
        reducer=lambda key, values: [(key, list(map(int, values)))],
        partitioner=partitioner,
        reducers=2,
    )
    result = run(job, settings={"io.sort.mb": 1})

    assert sorted(result.lines) == [f"{key}\t{list(range(key, 80, 4))}" for key in range(4)]
    assert max(emitted - done for emitted, done in enumerate(spilled)) * LARGE < 3 * BATCH_BYTES


def stop_at_last(key, *_):
    if key == 2:
        raise StopIteration
    return 0


def stopping(key, value):
    return [(key, stop_at_last(key))]


class Stopping(InputFormat, RecordReader):
    def splits(self, conf):
        return [InputSplit()]

    def record_reader(self, split, context):
        return self

    def records(self):
        for key in range(3):
            yield key, stop_at_last(key)


STOPPING = {
    "mapper": {"mapper": stopping},
    "runner": {
        "mapper": stopping,
        "map_runner": lambda records, mapper, context: (
            pair for pairs in starmap(mapper, records) for pair in pairs
        ),
    },
    "batch mapper": {"batch_mapper": lambda keys, values: stop_at_last(2)},
    "combiner": {"combiner": stopping},
    "reducer": {"reducer": stopping},
    "partitioner": {"partitioner": stop_at_last, "reducers": 2},
    "sort_key": {"sort_key": stop_at_last},
    "group_key": {"group_key": stop_at_last},
    "reader": {"input_format": Stopping},
}


@pytest.mark.parametrize("options", STOPPING.values(), ids=STOPPING)
def test_stop_iteration_on_the_last_record_fails_the_job(run, options):
    with pytest.raises(JobError, match="StopIteration"):
        run(Job(**options), "a\nb\n")


def test_a_mapper_cannot_swallow_the_loss_of_a_batch(run):
    def tolerant(offset, line, context):
        for key in [0.5, *range(100)]:
            with contextlib.suppress(ValueError):
                context.write(key, 1)

    with pytest.raises(JobError, match="float and int"):
        run(Job(mapper=tolerant))


def test_a_runner_cannot_swallow_the_failure_of_its_reader(run):
    def tolerant(records, mapper, context):
        with contextlib.suppress(RuntimeError):
            yield from records

    with pytest.raises(JobError, match="StopIteration"):
        run(Job(input_format=Stopping, map_runner=tolerant))


def test_a_reducer_cannot_swallow_the_failure_of_its_input(run):
    class Interrupted(GroupReducer):
        def run(self, batches, emit, context):
            def failing():
                yield next(batches)
                raise OSError("the disk is gone")

            super().run(failing(), emit, context)

    def tolerant(key, values):
        with contextlib.suppress(OSError):
            yield key, len(list(values))

    with pytest.raises(JobError, match="the disk is gone"):
        run(Job(reducer=Interrupted(tolerant)))


def test_a_batch_partitioner_is_checked_too(run):
    class TooHigh(Partitioner):
        def partition(self, batch, reducers):
            return np.full(len(batch), reducers)

    with pytest.raises(JobError, match=r"Illegal partition for 0 \(2\)"):
        run(Job(partitioner=TooHigh, reducers=2))
