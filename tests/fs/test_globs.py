import fnmatch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minidoop.filesystem import globs
from minidoop.host.paths import split_uri

quick = settings(derandomize=True, deadline=None, database=None)


@quick
@given(st.lists(st.sampled_from(["a", "b", "*", "?", "[ab]", "[!a]"])), st.text("abc", max_size=6))
def test_wildcards_agree_with_fnmatch(tokens, name):
    pattern = "".join(tokens)
    assert bool(globs.compile_name(pattern).fullmatch(name)) == fnmatch.fnmatchcase(name, pattern)


@quick
@given(st.text("a*?[]{},\\!^-\n", max_size=8))
def test_an_escaped_name_matches_itself(name):
    pattern = globs.escape(name)
    assert not globs.has_wildcard(pattern)
    assert globs.unescape(pattern) == name
    assert globs.compile_name(pattern).fullmatch(name)


def test_many_stars_do_not_backtrack_without_end():
    assert not globs.compile_name("*a" * 40 + "b").fullmatch("a" * 200)


@pytest.mark.parametrize("pattern", ["[a", "{a", "a\\", "[z-a]", "{a,b}" * 20])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(ValueError, match="Illegal file pattern"):
        globs.compile_name(pattern)


@pytest.mark.parametrize(
    "text, parts",
    [
        ("hdfs://host:1/a#b?c%20", ("hdfs", "host:1", "/a#b?c%20")),
        ("FILE:/a", ("file", "", "/a")),
        ("hdfs://host", ("hdfs", "host", "")),
        ("12:30.log", ("", "", "12:30.log")),
    ],
)
def test_uris_split_as_hadoop_paths_do(text, parts):
    assert split_uri(text) == parts
