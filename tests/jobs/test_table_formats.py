"""CSV and Avro on every executor. tests/formats has their details."""

import csv
import io

import fastavro

from mapreduce import AvroInputFormat, AvroOutputFormat, CsvInputFormat, CsvOutputFormat, Job

SMALL_SPLITS = {"mapreduce.input.fileinputformat.split.maxsize": 150}
ROWS = [{"id": f"{number:03}", "note": "8,x\n9,y\n" * number} for number in range(8)]


def marked(_, row):
    yield None, row | ({"mark": "!"} if row["id"] == "007" else {})


def test_csv_becomes_avro_and_comes_back(run_anywhere):
    writer = csv.DictWriter(text := io.StringIO(), ["id", "note"])
    writer.writeheader()
    writer.writerows(ROWS)
    job = Job(
        input_format=CsvInputFormat, mapper=marked, output_format=AvroOutputFormat, reducers=0
    )
    parts = run_anywhere(job, text.getvalue().encode(), SMALL_SPLITS).parts
    readers = [fastavro.reader(io.BytesIO(part)) for part in parts]
    rows = sorted((row for reader in readers for row in reader), key=lambda row: row["id"])
    assert len(parts) > 1
    assert rows == [row | {"mark": "!" if row["id"] == "007" else None} for row in ROWS]

    fastavro.writer(file := io.BytesIO(), readers[0].writer_schema, rows, sync_interval=1)
    job = Job(input_format=AvroInputFormat, output_format=CsvOutputFormat, reducers=0)
    parts = run_anywhere(job, file.getvalue(), SMALL_SPLITS).parts
    back = [row for part in parts for row in csv.DictReader(io.StringIO(part.decode(), ""))]
    assert sorted((row["id"], row["note"]) for row in back) == [tuple(r.values()) for r in ROWS]
