"""A job that may go without some maps does so for files that the driver cannot read either."""

import gzip
import io
from dataclasses import replace

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mapreduce import (
    AvroInputFormat,
    CsvInputFormat,
    Job,
    JobError,
    JsonLinesInputFormat,
    ParquetInputFormat,
)

ROWS = [{"n": "a"}, {"n": "b"}]
AVRO_SCHEMA = {"type": "record", "name": "Row", "fields": [{"name": "n", "type": "string"}]}
JSON = b'{"n": "a"}\n{"n": "b"}\n'


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


PARQUET = written(lambda file: pq.write_table(pa.Table.from_pylist(ROWS), file))
AVRO = written(lambda file: fastavro.writer(file, AVRO_SCHEMA, ROWS))
FILES = {  # name: (format, a good file, a damaged file's name and contents)
    "parquet": (ParquetInputFormat, PARQUET, "bad", PARQUET[:-20]),
    "avro": (AvroInputFormat, AVRO, "bad", AVRO[:20]),
    "csv": (CsvInputFormat, b"n\na\nb\n", "bad.gz", b"not gzip"),
    "json.gz": (JsonLinesInputFormat, JSON, "bad.gz", gzip.compress(JSON)[:-9]),
    "json": (JsonLinesInputFormat, JSON, "bad", b'{"n": "c"}\n{"n": \n'),
}
MAPPERS = {
    "plain": Job(mapper=lambda _, row: [(row["n"], None)]),
    "batch": Job(batch_mapper=lambda _, rows: (rows.field("n"), None)),
}


@pytest.mark.parametrize("job", MAPPERS.values(), ids=MAPPERS)
@pytest.mark.parametrize(("reading", "good", "name", "damaged"), FILES.values(), ids=FILES)
def test_a_damaged_file_costs_one_map(run, tmp_path, capsys, job, reading, good, name, damaged):
    (source := tmp_path / "in").mkdir()
    (source / "good").write_bytes(good)
    (source / name).write_bytes(damaged)

    def allowing(percent):
        conf = run.settings | {"mapreduce.map.failures.maxpercent": percent}
        return replace(job, input_format=reading, conf=conf).run(source, tmp_path / "out")

    for too_few in 0, 49:
        with pytest.raises(JobError, match=f"/in/{name}, at offset"):
            allowing(too_few)
    allowing(50)
    assert (tmp_path / "out/part-r-00000").read_text() == "a\nb\n"
    (warning,) = (line for line in capsys.readouterr().err.splitlines() if "goes without" in line)
    assert f"/in/{name}, at offset" in warning
