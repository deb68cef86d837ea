"""Find the centres of clusters of points. Each round reads the same points, parsed only once.

The input is CSV with the columns x and y. The first K distinct points are the first centres.

hadoop jar kmeans.py POINTS K
"""

import math
import sys

from mapreduce import CsvInputFormat, Job, Mean

MAX_ROUNDS = 100


def point(_, row):
    yield None, (float(row["x"]), float(row["y"]))


def nearest(_, point):
    yield min(centres, key=lambda centre: math.dist(centre, point)), point


if __name__ == "__main__":
    source, count = sys.argv[1], int(sys.argv[2])
    points = Job("parse", input_format=CsvInputFormat, mapper=point, reducers=0).persist(source)
    centres = set()
    for _, first in points:
        centres.add(first)
        if len(centres) == count:
            break
    centres = sorted(centres)
    for _ in range(MAX_ROUNDS):
        means = dict(Job("round", mapper=nearest, reducer=(Mean, Mean)).persist(points))
        centres = sorted(means.values())
        if all(math.dist(old, new) < 1e-9 for old, new in means.items()):
            break
    for x, y in centres:
        print(x, y)
