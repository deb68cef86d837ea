"""Count words, a batch of lines at a time.

hadoop jar wordcount_batch.py IN OUT
"""

import sys

import pyarrow.compute as pc

from mapreduce import Job, Sum


def words(offsets, lines):
    tokens = pc.ascii_split_whitespace(lines).flatten()
    return tokens.filter(pc.binary_length(tokens).cast("bool")), 1


if __name__ == "__main__":
    Job("wordcount", batch_mapper=words, reducer=Sum).run(sys.argv[1], sys.argv[2])
