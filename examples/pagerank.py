"""Rank pages by their links, in rounds that go on until a counter says that no rank has moved.

Each line of the input is a link: two pages with a space between them. A page with no links passes
its rank to nobody.

hadoop jar pagerank.py LINKS OUT
"""

import sys

from mapreduce import Job

DAMPING, TOLERANCE = 0.85, 1e-4


def link(offset, line):
    source, target = line.split()
    yield source, target
    yield target, None


def first_state(page, targets):
    yield page, (1.0, [target for target in targets if target is not None])


def share(page, state):
    yield page, state
    rank, links = state
    for target in links:
        yield target, rank / len(links)


def gather(page, values, context):
    received = 0.0
    for value in values:
        if isinstance(value, float):
            received += value
        else:
            old_rank, links = value
    rank = 1 - DAMPING + DAMPING * received
    if abs(rank - old_rank) > TOLERANCE:
        context.increment("PageRank", "Moved")
    yield page, (rank, links)


def rank_alone(page, state):
    yield page, state[0]


load = Job("load", mapper=link, reducer=first_state)
one_round = Job("round", mapper=share, reducer=gather)
report = Job("report", mapper=rank_alone, reducers=0)

if __name__ == "__main__":
    links, output = sys.argv[1:]
    pages = load.persist(links)
    while True:
        pages = one_round.persist(pages)
        if pages.counters["PageRank", "Moved"] == 0:
            break
    report.run(pages, output)
