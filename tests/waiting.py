"""Waiting on a condition, in place of sleeping."""

from minidoop.cluster.control import wait_until


def eventually(condition):
    """Return the first true value of `condition()`. Fail if there is none in 90 seconds."""
    results = []
    assert wait_until(lambda: results.append(condition()) or results[-1], 90), "it never held"
    return results[-1]
