"""Jobs whose keys and values have other shapes: shapes.py NAME IN OUT

`peer/ShapeJobs.java` has the same jobs. All read lines of words.
"""

import sys
from collections import Counter

from mapreduce import Job, Sum


def words(offset, line):
    for word in line.split():
        yield word, 1


def pairs(offset, line):
    tokens = line.split()
    for word, following in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        yield (word, len(following)), 1


def quarters(offset, line):
    for word in line.split():
        yield word, len(word) / 4


def lengths(offset, line):
    tokens = line.split()
    yield tokens[0], [len(word) for word in tokens]


def stripes(offset, line):
    tokens = line.split()
    yield tokens[0], {word: len(word) for word in tokens[1:4]}


def one_key(offset, line):
    for word in line.split():
        yield "all", len(word)


def own_keys(offset, line):
    yield line[:10], 1


def total(key, numbers):
    yield key, sum(numbers)


def total_of_lists(key, lists):
    yield key, sum(map(sum, lists))


def merged_stripes(key, dicts):
    merged = Counter()
    for stripe in dicts:
        for word, size in stripe.items():
            merged[word] += size
    yield key, len(merged) + merged.total()


JOBS = {
    "wordcount": Job(mapper=words, reducer=Sum),
    "nocombiner": Job(mapper=words, reducer=total),
    "tuples": Job(mapper=pairs, reducer=Sum),
    "floats": Job(mapper=quarters, reducer=Sum),
    "lists": Job(mapper=lengths, reducer=total_of_lists),
    "dicts": Job(mapper=stripes, reducer=merged_stripes),
    "hot": Job(mapper=one_key, reducer=total),
    "distinct": Job(mapper=own_keys, reducer=Sum),
    "identity": Job(),
}

if __name__ == "__main__":
    JOBS[sys.argv[1]].run(sys.argv[2], sys.argv[3])
