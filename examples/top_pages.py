"""List the pages of a CSV click log from the most clicked down, sorted across all part files.

hadoop jar top_pages.py [-D mapreduce.job.reduces=N] CLICKS OUT
"""

import sys

from mapreduce import CsvInputFormat, CsvOutputFormat, Descending, Job, Pipeline, Sum


def pages(_, click):
    yield click["page"], 1


def by_clicks(page, clicks):
    yield (page, clicks), None


top_pages = Pipeline(
    Job("count", input_format=CsvInputFormat, mapper=pages, reducer=Sum),
    Job(
        "rank",
        mapper=by_clicks,
        sort_key=lambda key: Descending(key[1]),
        total_order=True,
        output_format=CsvOutputFormat(["page", "clicks"]),
    ),
)

if __name__ == "__main__":
    top_pages.run(*sys.argv[1:])
