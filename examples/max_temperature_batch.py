"""The highest temperature of each year, a batch of records at a time.

hadoop jar max_temperature_batch.py IN OUT
"""

import sys

import pyarrow.compute as pc

from mapreduce import Job, Max


def readings(offsets, records):
    def field(start, stop):
        return pc.binary_slice(records.cast("large_binary"), start, stop).view("large_string")

    temperatures = pc.ascii_ltrim(field(87, 92), "+").cast("int64")
    trusted = pc.match_substring_regex(field(92, 93), "[01459]")
    valid = pc.and_not(trusted, pc.starts_with(field(87, 92), "+9999"))
    return field(15, 19).filter(valid), temperatures.filter(valid)


if __name__ == "__main__":
    Job("max temperature", batch_mapper=readings, reducer=Max).run(sys.argv[1], sys.argv[2])
