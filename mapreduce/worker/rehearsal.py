"""A word count of one line, which the warm process runs before it forks.

Much of Arrow, NumPy and our own code sets itself up on first use, which every fork would repeat.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator

from mapreduce.formats.files import FileSplit
from mapreduce.formats.text import TextInputFormat, TextOutputFormat
from mapreduce.inheritance.process import ProcessState
from mapreduce.shuffle.aggregation.stages import reduce_stages
from mapreduce.shuffle.aggregation.sums import Sum
from mapreduce.shuffle.map_output import Shuffle
from mapreduce.shuffle.partitioners import HashPartitioner
from mapreduce.shuffle.routing import ReduceInput
from mapreduce.stages.mappers import as_map_stage
from mapreduce.worker.tasks import Assignment, Directories, Plan, Task
from minidoop.config import Configuration

_LINE = b"to be or not to be\n"
_ANY_TYPES = None, None


def _words(offset: int, line: str) -> Iterator[tuple[str, int]]:
    return ((word, 1) for word in line.split())


def _total(word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
    yield word, sum(counts)


def rehearse() -> None:
    try:
        for reducer in Sum, _total:
            with tempfile.TemporaryDirectory(prefix="minidoop-") as directory:
                _run(_plan(reducer), directory)
    except OSError:  # jobs may have a disk to write to, even if this has none
        pass
    finally:
        tempfile.tempdir = None  # each job has its own $TMPDIR


def _plan(reducing: object) -> Plan:
    conf = Configuration({"fs.defaultFS": "file:///"})
    mapper, (combiner, reducer) = as_map_stage(_words, None), reduce_stages(None, reducing, conf)
    assert mapper
    shuffle = Shuffle(1, HashPartitioner(), None, None, combiner, _ANY_TYPES, 1 << 20, 2)
    stages = TextInputFormat(), mapper, shuffle, reducer, TextOutputFormat()
    return Plan("job_0_0", conf, *stages, _ANY_TYPES, ProcessState.capture(), frozenset())


def _run(plan: Plan, directory: str) -> None:
    with open(path := os.path.join(directory, "input"), "wb") as file:
        file.write(_LINE)
    split, places = FileSplit(f"file:{path}", 0, len(_LINE)), Directories(directory, directory)
    mapped = Task(plan, Assignment("attempt_0_0_m_0_0", "map", 0, split, places)).run().map_output
    assert mapped
    segments = ReduceInput(mapped.segments(0), 1, int(mapped.records[0]), {})
    Task(plan, Assignment("attempt_0_0_r_0_0", "reduce", 0, segments, places)).run()
