"""The functions that both minidoop and PySpark run in pipelines.py, and how each is timed."""

import shutil
import sys
import time

ROUNDS = 10


def adjacency(_, line):
    page, *links = map(int, line.split())
    yield page, (1.0, links)


def share(page, state):
    yield page, state
    rank, links = state
    for target in links:
        yield target, rank / len(links)


def gather(page, values):
    received, links = 0.0, []
    for value in values:
        if isinstance(value, float):
            received += value
        else:
            links = value[1]
    yield page, (0.15 + 0.85 * received, links)


def rank_alone(page, state):
    yield page, state[0]


def amount(_, sale):
    yield sale["customer"], int(sale["amount"])


def main(works):
    """NAME INPUT OUTPUT: do a work twice, and print the seconds of the second time."""
    name, source, target = sys.argv[1:]
    for _ in range(2):
        shutil.rmtree(target, ignore_errors=True)
        start = time.perf_counter()
        works[name](source, target)
    print(time.perf_counter() - start)
