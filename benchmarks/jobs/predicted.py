"""The jobs of predictions.py: `hadoop jar predicted.py [-D ...] JOB IN OUT`."""

import sys
import time

from mapreduce import Job, KeyValueTextInputFormat


def doze(offset, line):
    time.sleep(0.025)
    yield int(line), 1


def doze_again(key, values):
    time.sleep(0.0125)
    yield key, sum(values)


def words(offset, line):
    for word in line.split():
        yield word, 1


def total(word, counts):
    yield word, sum(counts)


JOBS = {
    "Sleep": Job(mapper=doze, reducer=doze_again),
    "Word count": Job(mapper=words, combiner=total, reducer=total),
    "Sort": Job(input_format=KeyValueTextInputFormat, total_order=True),
}

if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    JOBS[name].run(source, target)
