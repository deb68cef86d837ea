"""The least that a plain word count could take: mapper_alone.py NAME INPUT OUTPUT

Each core reads and decodes a share of the lines, calls the mapper, and drops its pairs.
"""

import os
import sys
from collections import deque
from itertools import chain, count, pairwise
from multiprocessing import Pool


def words(offset, line):
    for word in line.split():
        yield word, 1


def map_range(path, start, stop):
    with open(path, "rb") as file:
        file.seek(start)
        while (left := stop - file.tell()) > 0:
            lines = (file.read(min(left, 1 << 20)) + file.readline()).decode().split("\n")
            deque(chain.from_iterable(map(words, count(), lines)), 0)


if __name__ == "__main__":
    source, cores = sys.argv[2], os.cpu_count()
    cuts = [os.path.getsize(source) * number // cores for number in range(cores + 1)]
    with Pool(cores) as pool:
        pool.starmap(map_range, [(source, *span) for span in pairwise(cuts)])
