"""List words from the commonest down: two jobs, chained through a SequenceFile.

The file keeps the counts as numbers, so the second job parses nothing.

hadoop jar words_by_frequency.py IN COUNTS OUT
"""

import sys

from mapreduce import Job, SequenceFileInputFormat, SequenceFileOutputFormat, Sum


def words(offset, line):
    for word in line.split():
        yield word, 1


def by_count(word, count):
    yield count, word


if __name__ == "__main__":
    text, counts, output = sys.argv[1:]
    counting = Job("count", mapper=words, reducer=Sum, output_format=SequenceFileOutputFormat)
    counting.run(text, counts)
    Job(
        "rank", input_format=SequenceFileInputFormat, mapper=by_count, sort_key=lambda count: -count
    ).run(counts, output)
