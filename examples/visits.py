"""Cut each user's clicks into visits: a pause of over half an hour starts a new one.

The input is CSV with the columns user and time, such as 2024-03-01 09:30:00, in any order.

hadoop jar visits.py CLICKS OUT
"""

import sys
from datetime import datetime, timedelta

from mapreduce import CsvInputFormat, CsvOutputFormat, Job

LONGEST_PAUSE = timedelta(minutes=30)


def by_user_and_time(_, click):
    time = datetime.fromisoformat(click["time"])
    yield (click["user"], time), time


def visits(first_click, times):
    user, start = first_click
    end, clicks = start, 0
    for time in times:
        if time - end > LONGEST_PAUSE:
            yield None, {"user": user, "start": start, "end": end, "clicks": clicks}
            start, clicks = time, 0
        end, clicks = time, clicks + 1
    yield None, {"user": user, "start": start, "end": end, "clicks": clicks}


job = Job(
    "visits",
    input_format=CsvInputFormat,
    mapper=by_user_and_time,
    group_key=lambda key: key[0],
    reducer=visits,
    output_format=CsvOutputFormat,
)

if __name__ == "__main__":
    job.run(*sys.argv[1:])
