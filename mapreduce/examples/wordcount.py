"""Count how often each word occurs."""

import sys

import pyarrow as pa
import pyarrow.compute as pc

from mapreduce import IntWritable, Job, Sum, Text


def words(offsets: pa.Array, lines: pa.Array) -> tuple[pa.Array, int]:
    if any(b"\v" in bytes(buffer) for buffer in lines.buffers()[2:] if buffer):
        # Arrow takes a vertical tab for white space, and Java's tokenizer does not.
        pieces = pc.split_pattern_regex(lines.view(pa.large_binary()), "[ \t\n\r\f]")
    else:
        pieces = pc.ascii_split_whitespace(lines)
    tokens = pieces.flatten().view(pa.large_string())
    is_word = pc.binary_length(tokens).cast(pa.bool_())
    return tokens.filter(is_word) if is_word.false_count else tokens, 1


def main(args: list[str]) -> int:
    if len(args) < 2:
        print("Usage: wordcount <in> [<in>...] <out>", file=sys.stderr)
        return 2
    job = Job("word count", batch_mapper=words, reducer=Sum, map_output_types=(Text, IntWritable))
    job.run(args[:-1], args[-1])
    return 0
