"""Count the views of each page, in a log whose lines hold a visitor and a page.

hadoop jar page_views.py IN OUT
"""

import sys

from mapreduce import Job


def page_of(offset, line):
    _visitor, page = line.split()
    yield page, 1


def total(page, views):
    yield page, sum(views)


if __name__ == "__main__":
    Job("page views", mapper=page_of, reducer=total, reducers=4).run(sys.argv[1], sys.argv[2])
