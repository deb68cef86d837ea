"""Jobs on three hosts, over TLS: `make three-hosts`."""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.jobs.hosts import SCHEDULER, Hosts
from tests.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ON_DASK = ("-Dmapreduce.framework.name=dask", f"-Dmapreduce.dask.scheduler={SCHEDULER}")
EXAMPLES = ("hadoop", "jar", "hadoop-mapreduce-examples.jar")
GATED_WORDCOUNT = """
import os, sys, time
from mapreduce import Job

gate = sys.argv[3]

class Words:
    def setup(self, context):
        if context.partition >= 30:  # the second half waits until the host is cut off
            open(gate + ".reached", "w").close()
            while not os.path.exists(gate):
                time.sleep(0.05)

    def map(self, offset, line):
        return ((word, 1) for word in line.split())

def total(word, counts):
    yield word, sum(counts)

Job(mapper=Words, combiner=total, reducer=total).run(sys.argv[1], sys.argv[2])
"""


@pytest.fixture
def hosts(tmp_path):
    with Hosts(tmp_path) as hosts:
        hosts.start()
        yield hosts


def counter(log, name):
    return int((re.search(rf"\t{name}=(\d+)", log) or [0, 0])[1])


def assert_mostly_local(name, log):
    local, launched = counter(log, "Data-local map tasks"), counter(log, "Launched map tasks")
    print(f"\n{name}: {local} of {launched} maps were data-local")
    assert "number of splits:60\n" in log
    assert local >= 0.9 * launched


def put_words(hosts, tmp_path, replication):
    """Have each host store 20 files. Return the expected counts."""
    chance, counts = random.Random(0), Counter()
    hosts.run(0, "dfs", "-mkdir", "/words")
    for host in range(3):
        files = [tmp_path / f"words-{host}-{number}" for number in range(20)]
        for file in files:
            counts.update(words := [f"w{chance.randrange(3000)}" for _ in range(20_000)])
            file.write_text("\n".join(words))
        hosts.run(host, "dfs", f"-Ddfs.replication={replication}", "-put", *files, "/words")
    return "".join(f"{word}\t{count}\n" for word, count in sorted(counts.items()))


def test_maps_run_beside_their_only_replica(hosts, tmp_path):
    def example(name, *args):
        return hosts.run(0, *EXAMPLES, name, *ON_DASK, "-Ddfs.replication=1", *args).stderr

    made = example("teragen", "-Dmapreduce.job.maps=60", "600k", "/unsorted")
    log = example("terasort", "-Dmapreduce.job.reduces=3", "/unsorted", "/sorted")
    assert_mostly_local("terasort", log)
    example("teravalidate", "/sorted", "/report")
    report = hosts.run(1, "dfs", "-cat", "/report/part-*").stdout
    assert report == f"checksum\t{counter(made, 'CHECKSUM'):x}\n"

    expected = put_words(hosts, tmp_path, replication=1)
    assert_mostly_local("wordcount", example("wordcount", "/words", "/counts"))
    assert hosts.run(2, "dfs", "-cat", "/counts/part-*").stdout == expected


def test_a_host_cut_off_in_the_middle_of_a_job_costs_only_reruns(hosts, tmp_path):
    expected = put_words(hosts, tmp_path, replication=3)
    (script := tmp_path / "job.py").write_text(GATED_WORDCOUNT)
    gate = tmp_path / "gate"
    with ThreadPoolExecutor() as pool:
        job = pool.submit(
            hosts.run, 0, "hadoop", "jar", script, *ON_DASK, "/words", "/counts", gate
        )
        try:
            eventually(lambda: gate.with_suffix(".reached").exists() or job.done())
            hosts.cut_off(2)
        finally:
            gate.touch()
        log = job.result().stderr

    print(f"\nwith a host cut off: {counter(log, 'Launched map tasks')} attempts for 60 maps")
    assert hosts.run(1, "dfs", "-cat", "/counts/part-*").stdout == expected
    assert counter(log, "Map input records") == 60 * 20_000
    assert counter(log, "Launched map tasks") > 60
