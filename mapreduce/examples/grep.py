"""Count the matches of a regular expression, then rank them in a second job."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from mapreduce import Column, Descending, Job, JobError, Pipeline, Sum


@dataclass
class Matches:
    pattern: re.Pattern[str]
    group: int

    def map(self, offsets: pa.Array, lines: pa.Array) -> tuple[list[str], int]:
        matching = filter(self.pattern.search, Column.from_arrow(lines).to_list())
        found = (match[self.group] for line in matching for match in self.pattern.finditer(line))
        return [text for text in found if text is not None], 1


def by_count(text: str, count: int) -> Iterator[tuple[tuple[int, str], None]]:
    yield (count, text), None


def main(args: list[str]) -> int:
    if len(args) not in (3, 4) or not all(map(str.isdecimal, args[3:])):
        print("Grep <inDir> <outDir> <regex> [<group>]", file=sys.stderr)
        return 2
    source, target, regex, group = [*args, "0"][:4]
    try:
        pattern = re.compile(regex, re.ASCII)  # as in Java, \w and \d match only ASCII
    except re.error as error:
        raise JobError(f"Bad regular expression {regex}: {error}") from None
    if int(group) > pattern.groups:
        raise JobError(f"No group {group} in {regex}")
    Pipeline(
        Job("grep-search", batch_mapper=Matches(pattern, int(group)), reducer=Sum),
        Job("grep-sort", mapper=by_count, sort_key=Descending, reducers=1),
    ).run(source, target)
    return 0
