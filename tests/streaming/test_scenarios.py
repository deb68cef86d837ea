"""Whole sessions as users type them, each with its exact output."""

import shutil
import subprocess
import sys

import pytest

from tests.conformance import CASES, sandbox

# Each scenario starts many processes, so the default suite has only these.
QUICK = {"config-dir", "python2-script", "site-xml", "tutorial-wordcount"}
SCENARIOS = [
    pytest.param(path, marks=() if path.name in QUICK else pytest.mark.slow)
    for path in sorted((CASES / "scenarios").iterdir())
]


def skip_without_mrjob():
    if subprocess.run([sys.executable, "-c", "import mrjob.job"], capture_output=True).returncode:
        pytest.skip("mrjob does not import on this Python")


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda path: path.name)
def test_scenario(scenario, shared_cluster, tmp_path):
    if scenario.name.startswith("mrjob"):
        skip_without_mrjob()
    shutil.copytree(scenario, tmp_path, dirs_exist_ok=True)
    with sandbox(shared_cluster, tmp_path) as box:
        done = box.bash("run")
    assert (done.returncode, done.stdout) == (0, (scenario / "expected").read_text()), done.stderr


SORTED_VALUES = """
from mrjob.job import MRJob

class Followers(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        for word in line.split():
            yield word[0], word

    def combiner(self, letter, words):
        for word in set(words):
            yield letter, word

    def reducer(self, letter, words):
        yield letter, list(words)

if __name__ == "__main__":
    Followers.run()
"""


@pytest.mark.slow
def test_mrjob_needs_no_flags_and_sorts_values_through_a_combiner(shared_cluster, tmp_path):
    skip_without_mrjob()
    (tmp_path / "job.py").write_text(SORTED_VALUES)
    (tmp_path / "in.txt").write_text("axe bee ant\nbat awl ark\n")
    with sandbox(shared_cluster, tmp_path) as box:
        done = box.run("HOME=$L python job.py -r hadoop in.txt")
    expected = '"a"\t["ant", "ark", "awl", "axe"]\n"b"\t["bat", "bee"]\n'
    assert (done.returncode, done.stdout) == (0, expected), done.stderr
