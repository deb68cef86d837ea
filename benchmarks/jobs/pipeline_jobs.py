"""Our side of pipelines.py."""

import os

from plain_functions import ROUNDS, adjacency, amount, gather, main, rank_alone, share

from mapreduce import CsvInputFormat, Job, Pipeline, Sum

CONF = {"fs.defaultFS": "file:///", "mapreduce.job.reduces": os.cpu_count()}


def pagerank(source, target):
    Pipeline(
        Job("load", mapper=adjacency, reducers=0, conf=CONF),
        *[Job("round", mapper=share, reducer=gather, conf=CONF)] * ROUNDS,
        Job("report", mapper=rank_alone, reducers=0, conf=CONF),
    ).run(source, target)


def plain_sum(source, target):
    Job(input_format=CsvInputFormat, mapper=amount, reducer=Sum, conf=CONF).run(source, target)


def amounts(_, sales):
    return sales.field("customer"), sales.field("amount")


def batch_sum(source, target):
    sales = CsvInputFormat({"amount": "int64"}, columns=["customer", "amount"])
    Job(input_format=sales, batch_mapper=amounts, reducer=Sum, conf=CONF).run(source, target)


if __name__ == "__main__":
    main({"pagerank": pagerank, "sum": plain_sum, "batch-sum": batch_sum})
