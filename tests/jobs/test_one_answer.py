"""A random job has one answer on every executor, with any reducers and any cut of its input."""

import datetime
import decimal
import uuid
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mapreduce import Descending, Job


@dataclass(frozen=True, order=True)
class Word:
    size: int
    text: str


KEYS = {
    "text": str,
    "long": lambda word: (len(word) - 2) * 3**30,
    "double": lambda word: len(word) / 4 - 0.6,
    "pair": lambda word: (len(word), word[0]),
    "class": lambda word: Word(len(word), word),
    "date": lambda word: datetime.date(1969, 12, 29) + datetime.timedelta(len(word)),
    "decimal": lambda word: decimal.Decimal(len(word)) / 3,
    "uuid": lambda word: uuid.UUID(int=ord(word[0]) << 100),
    "sometimes none": lambda word: word[1:] or None,
}
VALUES = {
    "long": len,
    "mixed": lambda word: [1, 2.5, "x", None, 2**70][len(word) % 5],
    "class": lambda word: Word(0, word),
    "dict": lambda word: {"word": word, "letters": [*word]},
}
SORT_KEYS = {
    "none": None,
    "with ties": lambda key: len(repr(key)),
    "descending": lambda key: Descending(repr(key)),
}


class Recipe(NamedTuple):
    key: str
    value: str
    sort_key: str
    combines: bool
    by_hash: bool


recipes = st.builds(
    Recipe, *(st.sampled_from(sorted(table)) for table in (KEYS, VALUES, SORT_KEYS))
)
texts = st.lists(st.text("ab é山", max_size=12), min_size=1, max_size=12)


def job_of(recipe):
    key_of, value_of = KEYS[recipe.key], VALUES[recipe.value]

    def mapper(offset, line):
        return [(key_of(word), [value_of(word)]) for word in line.split()]

    def combiner(key, lists):
        yield key, [value for values in lists for value in values]

    def reducer(key, lists):
        yield repr(key), repr(sorted(repr(value) for values in lists for value in values))

    return Job(
        mapper=mapper,
        combiner=combiner if recipe.combines else None,
        reducer=reducer,
        sort_key=SORT_KEYS[recipe.sort_key],
        partitioner=(lambda key, _, parts: hash(repr(key)) % parts) if recipe.by_hash else None,
    )


def in_memory(job, lines):
    groups = defaultdict(list)
    for key, value in (pair for line in lines for pair in job.mapper(0, line)):
        groups[key].append(value)
    return sorted("\t".join(pair) for group in groups.items() for pair in job.reducer(*group))


def run_on_files(runner, job, lines, cuts, reducers):
    (source := Path(mkdtemp(dir=runner.directory), "in")).mkdir()
    for number, (start, end) in enumerate(pairwise([0, *sorted(cuts), None])):
        (source / str(number)).write_text("\n".join(lines[start:end]), "utf-8")
    target = source.with_name("out")
    replace(job, reducers=reducers, conf=runner.settings).run(source, target, verbose=False)
    parts = sorted(target.glob("part-*"))
    return [line for part in parts for line in part.read_text("utf-8").splitlines()]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("jobs", [2, pytest.param(40, marks=pytest.mark.slow)])
def test_a_random_job_has_one_answer(run_in_driver, run_on_workers, run_on_dask, jobs):
    @settings(max_examples=jobs, phases=[Phase.generate])
    @given(recipes, texts, st.data())
    def check(recipe, lines, data):
        job, in_one_part = job_of(recipe), set()
        with decimal.localcontext(prec=5):
            for runner in run_in_driver, run_on_workers, run_on_dask:
                for reducers in 1, 5:
                    cuts = data.draw(st.lists(st.integers(0, len(lines)), max_size=3))
                    output = run_on_files(runner, job, lines, cuts, reducers)
                    assert sorted(output) == in_memory(job, lines)
                    if reducers == 1:
                        in_one_part.add(tuple(output))
        assert len(in_one_part) == 1

    check()
