"""PySpark's and DuckDB's side of pipelines.py. benchmarks/jobs must be on the import path."""

import csv
import operator
import os
from functools import cache

from plain_functions import ROUNDS, adjacency, amount, gather, main, rank_alone, share

CORES = os.cpu_count()


@cache
def spark():
    from pyspark import SparkConf, SparkContext

    settings = [("spark.ui.enabled", "false"), ("spark.driver.memory", "2g")]
    return SparkContext(conf=SparkConf().setMaster("local[*]").setAll(settings))


def each(function):
    return lambda pair: function(*pair)


def save(pairs, target):
    pairs.map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(target)


def pagerank(source, target):
    pages = spark().textFile(source, CORES).flatMap(lambda line: adjacency(None, line))
    for _ in range(ROUNDS):
        pages = pages.flatMap(each(share)).groupByKey(CORES).flatMap(each(gather))
    save(pages.flatMap(each(rank_alone)), target)


def joined_pagerank(source, target):
    """The usual way in Spark, with other functions: the links stay put, and shares are combined."""
    pages = spark().textFile(source, CORES).flatMap(lambda line: adjacency(None, line))
    pages = pages.partitionBy(CORES).cache()
    links, ranks = pages.mapValues(lambda state: state[1]), pages.mapValues(lambda state: state[0])

    def shares(page, state):
        targets, rank = state
        return [(page, 0.0), *((target, rank / len(targets)) for target in targets)]

    for _ in range(ROUNDS):
        received = links.join(ranks, CORES).flatMap(each(shares)).reduceByKey(operator.add, CORES)
        ranks = received.mapValues(lambda total: 0.15 + 0.85 * total)
    save(ranks, target)


def plain_sum(source, target):
    """Splitting at line ends is right only because no field of this input holds one."""
    lines = spark().textFile(source)
    header = lines.first()

    def amounts(lines):
        names = header.split(",")
        for fields in csv.reader(filter(header.__ne__, lines)):
            yield from amount(None, dict(zip(names, fields, strict=False)))

    save(lines.mapPartitions(amounts).reduceByKey(operator.add, CORES), target)


def duckdb_sum(source, target):
    import duckdb

    os.mkdir(target)
    query = "SELECT customer, sum(amount) FROM read_csv($source) GROUP BY customer"
    parameters = {"source": source, "target": f"{target}/part-0"}
    duckdb.execute(f"COPY ({query}) TO $target (header false, delim e'\\t')", parameters)


if __name__ == "__main__":
    main(
        {
            "pagerank": pagerank,
            "joined": joined_pagerank,
            "sum": plain_sum,
            "duckdb-sum": duckdb_sum,
        }
    )
