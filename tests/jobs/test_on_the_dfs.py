"""The whole path: put a file, run a job on it, read the result."""

import subprocess
from pathlib import Path

import pytest

import minidoop
from mapreduce import Job
from tests.conftest import PATIENT

EXAMPLES = Path(__file__).parents[2] / "examples"
SAMPLE = EXAMPLES / "data/HTTP_SITE_FLOW.log"
LINES = SAMPLE.read_bytes().split(b"\r\n")
OFFSETS = [0, 22, 44, 66, 88, 109, 131, 153]
EXPECTED = b"".join(b"%d\t%s\n" % pair for pair in zip(OFFSETS, LINES, strict=True))
IN_DRIVER = {"mapreduce.job.ubertask.enable": True}


def shell(*command):
    return subprocess.run(command, capture_output=True, check=True)


def test_the_first_job_needs_no_set_up():
    assert b"Started a local cluster" in shell("dfs", "-put", SAMPLE, "/").stderr
    assert shell("dfs", "-text", f"/{SAMPLE.name}").stdout == SAMPLE.read_bytes()

    log = shell("hadoop", "jar", EXAMPLES / "default_job.py", f"/{SAMPLE.name}", "/out").stderr

    assert b"number of splits:1\n" in log
    assert {
        "Data-local map tasks=1",
        "Map input records=8",
        "Map output records=8",
        "Map output bytes=232",
        "Reduce input groups=8",
        "Reduce output records=8",
        "Spilled Records=16",
        "Bytes Read=174",
        "Bytes Written=194",
    } <= {line.strip() for line in log.decode().splitlines()}
    rows = [row.split() for row in shell("dfs", "-ls", "/out").stdout.decode().splitlines()[1:]]
    assert [(row[4], row[7]) for row in rows] == [
        ("0", "/out/_SUCCESS"),
        ("194", "/out/part-r-00000"),
    ]
    assert shell("dfs", "-cat", "/out/part-r-00000").stdout == EXPECTED


@pytest.mark.parametrize("step", [13, pytest.param(1, marks=pytest.mark.slow)])
def test_output_is_the_same_at_every_block_size(fs, workdir, step):
    for size in range(174, 0, -step):
        with fs.create(f"{workdir}/{size}", block_size=size, replication=1) as file:
            file.write(SAMPLE.read_bytes())
        job = Job(conf=IN_DRIVER | {"dfs.replication": 1})
        job.run(f"{workdir}/{size}", f"{workdir}/out{size}", verbose=False)
        assert fs.read_bytes(f"{workdir}/out{size}/part-r-00000") == EXPECTED, size


def test_maximum_temperature(fs, workdir):
    readings = [(1901, "+0317", 1), (1901, "+9999", 9), (1902, "-0244", 1), (1902, "+0500", 2)]
    records = [f"{'0' * 15}{year}{'0' * 68}{heat}{quality}\n" for year, heat, quality in readings]
    with fs.create(f"{workdir}/in", block_size=100) as file:
        file.write("".join(records).encode())
    shell("hadoop", "jar", EXAMPLES / "max_temperature.py", f"{workdir}/in", f"{workdir}/out")
    assert fs.read_bytes(f"{workdir}/out/part-r-00000") == b"1901\t317\n1902\t-244\n"


@pytest.mark.parametrize("executor", ["local", pytest.param("dask", marks=pytest.mark.slow)])
def test_killing_a_worker_and_a_datanode_changes_nothing(executor, request):
    def mapper(offset, line, context):
        if offset == 66 and context.attempt_id.endswith("_0") and "victim" in context.conf:
            subprocess.run(f"kill -9 {context.conf['victim']} $PPID", shell=True)
        for field in line.split("\t"):
            yield field, 1

    def total(key, counts):
        yield key, sum(counts)

    with minidoop.LocalCluster(settings=PATIENT) as cluster:
        with cluster.fs.create("/in", block_size=30) as file:
            file.write(SAMPLE.read_bytes())
        conf = dict(cluster.conf)
        if executor == "dask":
            conf |= request.getfixturevalue("dask_cluster").settings
            conf["mapreduce.dask.scratch.dir"] = "/scratch"

        def run(output, **settings):
            job = Job(
                mapper=mapper, combiner=total, reducer=total, reducers=2, conf=conf | settings
            )
            counters = job.run("/in", output, verbose=False)
            parts = [cluster.fs.read_bytes(part.path) for part in cluster.fs.glob(f"{output}/p*")]
            records = {key: n for key, n in counters.items() if "records" in key[1].lower()}
            return parts, records, counters["Failed map tasks"]

        clean = run("/clean")
        troubled = run("/troubled", victim=cluster.daemon("dn1").pid)

        assert cluster.daemon("dn1").pid is None
    assert troubled[:2] == clean[:2]
    assert troubled[2] >= 1


def test_only_the_history_itself_is_opened_to_all_and_holds_no_secret(fs, workdir, shared_cluster):
    fs.write_bytes(f"{workdir}/in", b"a\n")
    token = fs.namenode.call("tokens.issue")
    conf = {"mapreduce.jobhistory.done-dir": f"{workdir}/team/history", "minidoop.token": token}
    Job(conf=conf).run(f"{workdir}/in", f"{workdir}/out", verbose=False)

    team, history, job, record = fs.tree(fs.stat(f"{workdir}/team"))
    assert (team.mode, history.mode, job.mode) == (0o755, 0o1777, 0o700)
    for secret in (token, shared_cluster.home.secret()):
        assert secret.encode() not in fs.read_bytes(record.path)
