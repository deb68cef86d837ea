"""Counters, with Hadoop's groups and names."""

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from mapreduce.errors import RecordError

MAX_COUNTERS = 10_000
MAX_SAMPLED = 120

FILE_SYSTEM = "File System Counters"
JOB = "Job Counters "  # Hadoop's names end in these spaces
FRAMEWORK = "Map-Reduce Framework"
SHUFFLE_ERRORS = "Shuffle Errors"
FILE_INPUT = "File Input Format Counters "
FILE_OUTPUT = "File Output Format Counters "


class Counter(Enum):
    """The built-in counters, in the order of the report."""

    NUM_FAILED_MAPS = JOB, "Failed map tasks"
    NUM_FAILED_REDUCES = JOB, "Failed reduce tasks"
    NUM_KILLED_MAPS = JOB, "Killed map tasks"
    NUM_KILLED_REDUCES = JOB, "Killed reduce tasks"
    TOTAL_LAUNCHED_MAPS = JOB, "Launched map tasks"
    TOTAL_LAUNCHED_REDUCES = JOB, "Launched reduce tasks"
    OTHER_LOCAL_MAPS = JOB, "Other local map tasks"
    DATA_LOCAL_MAPS = JOB, "Data-local map tasks"
    RACK_LOCAL_MAPS = JOB, "Rack-local map tasks"
    SLOTS_MILLIS_MAPS = JOB, "Total time spent by all maps in occupied slots (ms)"
    SLOTS_MILLIS_REDUCES = JOB, "Total time spent by all reduces in occupied slots (ms)"
    MILLIS_MAPS = JOB, "Total time spent by all map tasks (ms)"
    MILLIS_REDUCES = JOB, "Total time spent by all reduce tasks (ms)"
    MAP_INPUT_RECORDS = FRAMEWORK, "Map input records"
    MAP_OUTPUT_RECORDS = FRAMEWORK, "Map output records"
    MAP_SKIPPED_RECORDS = FRAMEWORK, "Map skipped records"
    MAP_OUTPUT_BYTES = FRAMEWORK, "Map output bytes"
    MAP_OUTPUT_MATERIALIZED_BYTES = FRAMEWORK, "Map output materialized bytes"
    SPLIT_RAW_BYTES = FRAMEWORK, "Input split bytes"
    COMBINE_INPUT_RECORDS = FRAMEWORK, "Combine input records"
    COMBINE_OUTPUT_RECORDS = FRAMEWORK, "Combine output records"
    REDUCE_INPUT_GROUPS = FRAMEWORK, "Reduce input groups"
    REDUCE_SHUFFLE_BYTES = FRAMEWORK, "Reduce shuffle bytes"
    REDUCE_INPUT_RECORDS = FRAMEWORK, "Reduce input records"
    REDUCE_OUTPUT_RECORDS = FRAMEWORK, "Reduce output records"
    REDUCE_SKIPPED_GROUPS = FRAMEWORK, "Reduce skipped groups"
    REDUCE_SKIPPED_RECORDS = FRAMEWORK, "Reduce skipped records"
    SPILLED_RECORDS = FRAMEWORK, "Spilled Records"
    SHUFFLED_MAPS = FRAMEWORK, "Shuffled Maps "
    FAILED_SHUFFLE = FRAMEWORK, "Failed Shuffles"
    MERGED_MAP_OUTPUTS = FRAMEWORK, "Merged Map outputs"
    CPU_MILLISECONDS = FRAMEWORK, "CPU time spent (ms)"
    MAP_PHYSICAL_MEMORY_BYTES_MAX = FRAMEWORK, "Peak Map Physical memory (bytes)"
    REDUCE_PHYSICAL_MEMORY_BYTES_MAX = FRAMEWORK, "Peak Reduce Physical memory (bytes)"
    BAD_ID = SHUFFLE_ERRORS, "BAD_ID"
    CONNECTION = SHUFFLE_ERRORS, "CONNECTION"
    IO_ERROR = SHUFFLE_ERRORS, "IO_ERROR"
    WRONG_LENGTH = SHUFFLE_ERRORS, "WRONG_LENGTH"
    WRONG_MAP = SHUFFLE_ERRORS, "WRONG_MAP"
    WRONG_REDUCE = SHUFFLE_ERRORS, "WRONG_REDUCE"
    BYTES_READ = FILE_INPUT, "Bytes Read"
    BYTES_WRITTEN = FILE_OUTPUT, "Bytes Written"


_PLACES = {counter.value: place for place, counter in enumerate(Counter)}
_PEAKS = {
    Counter.MAP_PHYSICAL_MEMORY_BYTES_MAX.value,
    Counter.REDUCE_PHYSICAL_MEMORY_BYTES_MAX.value,
}
_USERS_RANK = 3
_GROUP_RANKS = {FILE_SYSTEM: 0, JOB: 1, FRAMEWORK: 2, FILE_INPUT: 4, FILE_OUTPUT: 5}

Key = tuple[str, str]


class Counters(Mapping[Key, int]):
    """Look up `counters["group", "name"]`, or a name alone: `"Map input records"`, or Hadoop's
    constant `"MAP_INPUT_RECORDS"`. As in Hadoop, a counter that never counted is 0, but an unknown
    name without a group raises KeyError."""

    def __init__(self) -> None:
        self._values: dict[Key, int] = {}

    def add(self, key: Key, amount: int) -> None:
        if key in self._values:
            self._values[key] += amount
        elif len(self._values) < MAX_COUNTERS:
            self._values[key] = amount
        else:
            raise RecordError(f"Too many counters: a job may have {MAX_COUNTERS}")

    def merge(self, other: "Counters") -> None:
        for key, value in other._values.items():
            self.add(key, max(0, value - self._values.get(key, 0)) if key in _PEAKS else value)

    def __getitem__(self, key: Key | Counter | str) -> int:
        value = self.get(key)
        if value is None and isinstance(key, str):
            raise KeyError(key)
        return value or 0

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

    def get(self, key: Key | Counter | str, default: Any = None) -> Any:
        if isinstance(key, str) and key in Counter.__members__:
            key = Counter[key]
        if isinstance(key, Counter):
            return self._values.get(key.value, 0)
        wanted = [key.strip()] if isinstance(key, str) else [part.strip() for part in key]
        for known in [*self._values, *_PLACES]:
            if [part.strip() for part in known[-len(wanted) :]] == wanted:
                return self._values.get(known, 0)
        return default

    def __iter__(self) -> Iterator[Key]:
        return ((group, name) for group, values in self.by_group().items() for name in values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return self.report()

    def by_group(self) -> dict[str, dict[str, int]]:
        def place(key: Key) -> tuple[int, str, int, str]:
            return _GROUP_RANKS.get(key[0], _USERS_RANK), key[0], _PLACES.get(key, 0), key[1]

        groups: dict[str, dict[str, int]] = {}
        for group, name in sorted(self._values, key=place):
            groups.setdefault(group, {})[name] = self._values[group, name]
        return groups

    def sample(self) -> dict[str, dict[str, int]]:
        """As `by_group`, for one attempt's history: the built-in counters, then others that fit.

        Another thread may be counting meanwhile.
        """
        values, sample = self._values.copy(), Counters()
        kept = sorted(values, key=lambda key: key not in _PLACES)[:MAX_SAMPLED]
        sample._values = {key: values[key] for key in kept}
        return sample.by_group()

    def report(self) -> str:
        return report(self.by_group())


def report(groups: Mapping[str, Mapping[str, int]]) -> str:
    lines = [f"Counters: {sum(map(len, groups.values()))}"]
    for group, values in groups.items():
        lines += [f"\t{group}", *(f"\t\t{name}={value}" for name, value in values.items())]
    return "\n".join(lines)
