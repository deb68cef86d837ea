"""Jobs for `aggregates.py`, on local files: aggregate_jobs.py NAME IN OUT"""

import sys

import pyarrow as pa
import pyarrow.compute as pc

from mapreduce import CsvInputFormat, Job, KeyValueTextInputFormat, Sum

COLUMNS = pa.schema({"shop": pa.string(), "item": pa.string(), "units": pa.int64()})


def words(offset, line):
    for word in line.split():
        yield word, 1


def many_words(offsets, lines):
    return pc.split_pattern(lines, " ").flatten(), 1


def units(_, row):
    yield (row["shop"], row["item"]), row["units"]


def many_units(_, rows):
    return pa.table({name: rows.field(name) for name in ("shop", "item")}), rows.field("units")


JOBS = {
    "words": Job(mapper=words, reducer=Sum),
    "many-words": Job(batch_mapper=many_words, reducer=Sum),
    "units": Job(input_format=CsvInputFormat(schema=COLUMNS), mapper=units, reducer=Sum),
    "many-units": Job(
        input_format=CsvInputFormat(schema=COLUMNS), batch_mapper=many_units, reducer=Sum
    ),
    "hashed": Job(input_format=KeyValueTextInputFormat, reducers=8),
    "ordered": Job(input_format=KeyValueTextInputFormat, reducers=8, total_order=True),
}

if __name__ == "__main__":
    job = JOBS[sys.argv[1]]
    job.conf = {"fs.defaultFS": "file:///"}
    job.run(sys.argv[2], sys.argv[3])
