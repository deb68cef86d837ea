"""Sort teragen's records. Each reducer gets a range of keys."""

import sys

from mapreduce import Job
from mapreduce.examples.support.tera_records import TERA_INPUT, TeraOutputFormat, as_pairs
from minidoop.config import Configuration


def main(args: list[str]) -> int:
    if len(args) != 2:
        print("Usage: terasort [-Dproperty=value] <in> <out>", file=sys.stderr)
        return 2
    source, target = args
    conf = Configuration.load()
    replication = conf.get_int("mapreduce.terasort.output.replication", 1, minimum=1)
    Job(
        "TeraSort",
        input_format=TERA_INPUT,
        batch_mapper=lambda offsets, records: as_pairs(records),
        total_order=True,
        output_format=TeraOutputFormat,
        conf={"dfs.replication": replication},
    ).run(source, target)
    return 0
