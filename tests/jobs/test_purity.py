"""Only code that can change nothing shares a process with earlier attempts."""

import collections
import functools
import json
import math
import operator
import os
import random
import re
from datetime import datetime

import pytest

from mapreduce import Job
from mapreduce.inheritance.purity import is_pure
from mapreduce.stages.mappers import as_map_stage

WORD = re.compile(r"\w+")
STOP_WORDS = frozenset({"a", "the"})
SEEN = []
NESTED = ("a", SEEN)
calls = 0


def words(offset, line, context):
    context.increment("Test", "Lines")
    yield from ((word, 1) for word in WORD.findall(line.lower()) if word not in STOP_WORDS)


def factorial(number):
    return number * factorial(number - 1) if number else 1


def parses(offset, line):
    try:
        yield datetime.strptime(json.loads(line)["day"], "%F").year, math.sqrt(factorial(3))
    except (KeyError, ValueError):
        print("bad", re.sub("x", "y", line, flags=re.IGNORECASE))


def keeps_local_state(offset, line):
    total = 0

    def add(word):
        nonlocal total
        total += len(word)

    counts = collections.Counter(map(add, line.split()))
    return sorted(counts.items(), key=operator.itemgetter(1))


def counts_calls(offset, line):
    global calls
    calls += 1


def marks_a_library(offset, line):
    math.seen = line


def imports(offset, line):
    import os

    os.chdir(line)


def appender(shared):
    return lambda offset, line: shared.append(line)


def counter():
    count = 0

    def mapper(offset, line):
        nonlocal count
        count += 1

    return mapper


def with_attribute(offset, line):
    with_attribute.seen.append(line)


with_attribute.seen = []


class Counting:
    def map(self, offset, line):
        yield line, 1


PURE = {
    "constants and the context": words,
    "libraries, recursion and errors": parses,
    "local state": keeps_local_state,
    "a closure over a constant": (lambda n: lambda offset, line: [(line, n)])(3),
    "a partial of constants": functools.partial(lambda n, offset, line: [(line, n)], 3),
}
IMPURE = {
    "a global assigned": counts_calls,
    "a mutable global": lambda offset, line: SEEN.append(line),
    "one inside a tuple": lambda offset, line: NESTED[1].append(line),
    "in a generator": lambda offset, line: (SEEN.append(word) for word in line),
    "in a function that it calls": lambda offset, line: counts_calls(offset, line),
    "a mutable default": lambda offset, line, seen=[]: seen.append(line),
    "a mutable closure": appender([]),
    "a closure assigned": counter(),
    "a function's attribute": with_attribute,
    "a partial of a list": functools.partial(lambda seen, offset, line: seen.append(line), []),
    "a list's method": SEEN.insert,
    "a library's object": collections.OrderedDict().setdefault,
    "a cache": functools.cache(lambda offset, line: []),
    "a library's attribute": marks_a_library,
    "a library with state": lambda offset, line: random.seed(line),
    "a library inside another": lambda offset, line: json.codecs.register(len),
    "a library handed on": lambda offset, line: [math],
    "an import": imports,
    "setattr": lambda offset, line: setattr(words, line, 1),
    "globals": lambda offset, line: globals().update(calls=1),
    "a function's globals": lambda offset, line: words.__globals__.clear(),
    "open": lambda offset, line: open(line, "w"),  # noqa: SIM115
    "a class": Counting,
    "an instance": Counting(),
}


@pytest.mark.parametrize("mapper", PURE.values(), ids=PURE)
def test_pure(mapper):
    assert is_pure(as_map_stage(mapper, None))


@pytest.mark.parametrize("mapper", IMPURE.values(), ids=IMPURE)
def test_impure(mapper):
    assert not is_pure(as_map_stage(mapper, None))


def test_attempts_that_share_a_process_each_get_their_own_variables(run_on_workers):
    def mapper(offset, line, context):
        yield line, context.conf["shown"]

    def reducer(key, values, context):
        yield key, (*values, context.conf["shown"])

    settings = {
        "shown": "${env.LEVEL-none}",
        "mapreduce.map.env": "LEVEL=$HOME",
        "mapreduce.map.env.HOME": "changed",
        "mapreduce.input.fileinputformat.split.maxsize": 2,
        "mapreduce.local.map.tasks.maximum": 1,
    }
    result = run_on_workers(Job(mapper=mapper, reducer=reducer), "a\na\na\n", settings)
    assert result.lines == ["\t".join(["a", *[os.environ["HOME"]] * 3, "none"])]
