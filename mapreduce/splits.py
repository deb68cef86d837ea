"""How files are cut into input splits. Jobs, `minidoop explain` and the web UI all use this."""

from bisect import bisect_right
from collections.abc import Sequence

from minidoop.config import Configuration
from minidoop.fs import BlockLocation

SLOP = 1.1
"""The last split may be this much longer than the others, instead of leaving a tiny one."""
MAX_SPLITS = 1_000_000
MIN_SIZE = "mapreduce.input.fileinputformat.split.minsize"
MAX_SIZE = "mapreduce.input.fileinputformat.split.maxsize"
UNSPLITTABLE_SUFFIXES = (".deflate", ".gz", ".lz4", ".snappy", ".zst")
"""Of text that can be unpacked only from its start."""


def size_limits(conf: Configuration) -> tuple[int, int]:
    return max(1, conf.get_size(MIN_SIZE)), conf.get_size(MAX_SIZE, 2**63 - 1)


def split_size(block_size: int, min_size: int, max_size: int) -> int:
    return max(min_size, min(max_size, block_size))


def cut(length: int, size: int) -> list[tuple[int, int]]:
    """Return each split's start and length. An empty file has one empty split."""
    check_count(length // size)
    splits, start = [], 0
    while (length - start) / size > SLOP:
        splits.append((start, size))
        start += size
    return [*splits, (start, length - start)]


def check_count(splits: int, remedy: str = f"raise {MIN_SIZE}") -> None:
    if splits > MAX_SPLITS:
        raise ValueError(
            f"The input makes {splits} splits, and a job may have {MAX_SPLITS}; {remedy}"
        )


def block_at(blocks: Sequence[BlockLocation], offset: int) -> BlockLocation:
    """Return the block whose hosts a split starting at `offset` should run on."""
    if not blocks:
        return BlockLocation(0, 0)
    return blocks[bisect_right(blocks, offset, key=lambda block: block.offset) - 1]
