"""The highest temperature of each year, in tenths of a degree, from NCDC weather records.

hadoop jar max_temperature.py IN OUT
"""

import sys

from mapreduce import Job, Max

MISSING = "+9999"
TRUSTED = "01459"


def readings(offset, record):
    if record[87:92] != MISSING and record[92] in TRUSTED:
        yield record[15:19], int(record[87:92])


if __name__ == "__main__":
    Job("max temperature", mapper=readings, reducer=Max).run(sys.argv[1], sys.argv[2])
