"""Aggregators and total order on local files, as whole commands, in alternating rounds."""

import os
import shutil
import statistics
import sys

import inputs
import pyarrow as pa
from harness import HERE, Bench, timed
from peer.duckdb_jobs import line_digest

OURS, DUCKDB = HERE / "jobs/aggregate_jobs.py", HERE / "peer/duckdb_jobs.py"


def orders(rng):
    """CSV rows of about 25 bytes, for 100,000 pairs of a shop and an item."""
    yield b"shop,item,units\n"
    shops = pa.array([f"shop-{number:03}" for number in range(100)])
    items = pa.array([f"item-{number:06}" for number in range(1000)])
    while True:
        picks = (names.take(rng.integers(0, len(names), inputs.ROWS)) for names in (shops, items))
        units = pa.array(rng.integers(1, 1000, inputs.ROWS)).cast(pa.string())
        yield inputs.lines_of(*picks, units, separator=",")


# The row, its input, our job, the peers, and the target against the first peer.
ROWS = [
    (
        "Word count, batch mapper and Sum", inputs.text, 512, "many-words",
        {"DuckDB": (DUCKDB, "wordcount")}, 1,
    ),
    (
        "Word count, plain mapper and Sum", inputs.text, 512, "words",
        {"The mapper alone": (HERE / "peer/mapper_alone.py", ""), "DuckDB": (DUCKDB, "wordcount")},
        0.4,
    ),
    (
        "Sum by two fields of CSV, batch mapper", orders, 512, "many-units",
        {"DuckDB": (DUCKDB, "units")}, 1,
    ),
    (
        "Sum by two fields of CSV, plain mapper", orders, 512, "units",
        {"DuckDB": (DUCKDB, "units")}, None,
    ),
    (
        "Total order, eight reducers", inputs.records, 1024, "ordered",
        {"Without total order": (OURS, "hashed"), "DuckDB": (DUCKDB, "sort")}, None,
    ),
]  # fmt: skip


def run(bench, script, name, data):
    """Return the time, and a digest of the output's lines if there is an output."""
    output = bench.directory / "output"
    env = os.environ | {"MINIDOOP_HOME": str(bench.directory / "home")}
    os.sync()
    timing = timed(sys.executable, script, name, data, output, env=env)
    if not output.exists():
        return timing, None
    lines = line_digest(output / "part-*")
    shutil.rmtree(output)
    return timing, lines


def compare(bench, row, generator, mebibytes, job, peers, target):
    data = bench.input(generator, mebibytes)
    sides = {"minidoop": (OURS, job)} | peers
    rounds = [
        {name: run(bench, *side, data) for name, side in sides.items()}
        for _ in range(bench.options.runs)
    ]
    digests = {lines for results in rounds for _, lines in results.values()} - {None}
    assert len(digests) == 1, f"{row}: the outputs differ"
    medians = {name: statistics.median_low(each[name][0] for each in rounds) for name in sides}
    title = f"{row}, {mebibytes * bench.scale:g} MiB"
    bench.report(title, medians.pop("minidoop"), target=target, **medians)


if __name__ == "__main__":
    with Bench(__doc__) as bench:
        for row in ROWS:
            if bench.wants(row[0]):
                compare(bench, *row)
