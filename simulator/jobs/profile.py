"""How a recorded job's work was spread over its input and its reducers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mapreduce.history import Kind


class Work(NamedTuple):
    """What a task has to do."""

    input_bytes: float
    output_bytes: float
    seconds: float
    """With the machine to itself."""
    cpu_s: float


class Combining(NamedTuple):
    """What a combiner did. It leaves a record for each key of a split, and splits share keys."""

    overlap: float
    """A key comes out of `maps ** overlap` maps: 0 if they share no key, 1 if they share all."""
    shrinkage: float
    """How many times more records went into it than came out."""


_EVEN = Work(1, 1, 1, 1)


@dataclass(frozen=True, kw_only=True)
class Profile:
    """The default is that of a job whose work is spread evenly."""

    maps: Sequence[Work] = (_EVEN,)
    """In the order of the input."""
    reduces: Sequence[Work] = (_EVEN,)
    files: Sequence[int] = ()
    """The lengths of the input's files."""
    split_size: int = 0
    fixed_s: Mapping[Kind, float] = field(default_factory=dict)
    """What each task takes besides, however little it reads."""
    wasted_s: Mapping[tuple[Kind, int], float] = field(default_factory=dict)
    """By place in `maps` or `reduces`, the time of attempts that failed or hung."""
    holders: Sequence[Sequence[int]] = ()
    """For each of `maps`, the numbers of the nodes that held its split, if all are known."""
    slow_nodes: Sequence[int] = ()
    combining: Combining | None = None
