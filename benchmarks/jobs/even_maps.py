"""A job whose maps all take the same time, which they spend sleeping or computing.

hadoop jar even_maps.py sleep|compute SECONDS_FOR_EACH_LINE IN OUT
"""

import sys
import time

from mapreduce import Job


def compute(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def work(offset, line):
    {"sleep": time.sleep, "compute": compute}[sys.argv[1]](float(sys.argv[2]))
    yield line, 1


def total(line, ones):
    yield line, sum(ones)


if __name__ == "__main__":
    Job(sys.argv[1], mapper=work, reducer=total).run(*sys.argv[3:])
