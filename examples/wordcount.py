"""Count words, with plain functions.

hadoop jar wordcount.py -D mapreduce.job.reduces=2 IN OUT
"""

import sys

from mapreduce import Job, Sum


def words(offset, line):
    for word in line.split():
        yield word, 1


if __name__ == "__main__":
    Job("wordcount", mapper=words, reducer=Sum).run(sys.argv[1], sys.argv[2])
