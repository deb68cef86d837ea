import itertools
from dataclasses import replace
from typing import NamedTuple

import pytest

from mapreduce import Counters
from tests.jobs.dask_cluster import DaskCluster


class Result(NamedTuple):
    files: dict[str, bytes]
    counters: Counters

    @property
    def parts(self):
        return [data for name, data in self.files.items() if name.startswith("part-")]

    @property
    def lines(self):
        return b"".join(self.parts).decode("utf-8", "surrogateescape").split("\n")[:-1]


class LocalRunner:
    """Runs a job on local files. Its output, if any, is `self.output`."""

    def __init__(self, directory, settings):
        self.directory = directory
        self.settings = {"fs.defaultFS": "file:///", "minidoop.home": directory / "home"} | settings
        self._numbers = itertools.count()

    def __call__(self, job, data=b"a\n", settings=None, verbose=False):
        number = next(self._numbers)
        self.input = self.directory / f"in{number}"
        self.output = self.directory / f"out{number}"
        self.input.write_bytes(data.encode() if isinstance(data, str) else data)
        job = replace(job, conf=self.settings | dict(job.conf) | (settings or {}))
        counters = job.run(self.input, self.output, verbose=verbose)
        files = {path.name: path.read_bytes() for path in sorted(self.output.iterdir())}
        return Result(files, counters)

    def leftovers(self):
        """Return whatever is neither input nor history."""
        beside = [p for p in self.directory.iterdir() if p.name.startswith(("out", "_"))]
        return beside + list(self.directory.glob("home/scratch/*"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """In this process, whatever the number of splits, which is quick."""
    return LocalRunner(tmp_path_factory.mktemp("jobs"), {"mapreduce.job.ubertask.enable": True})


@pytest.fixture
def run_in_driver(tmp_path):
    return LocalRunner(tmp_path, {"mapreduce.job.ubertask.enable": True})


@pytest.fixture
def run_on_workers(tmp_path):
    settings = {"mapreduce.job.ubertask.enable": False, "mapreduce.local.map.tasks.maximum": 2}
    return LocalRunner(tmp_path, settings)


@pytest.fixture(scope="session")
def dask_cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_worker(threads=2)
        yield cluster


@pytest.fixture
def run_on_dask(tmp_path, dask_cluster):
    return LocalRunner(tmp_path, dask_cluster.settings)


ON_DASK = pytest.param("run_on_dask", marks=pytest.mark.slow)


@pytest.fixture(params=["run_in_driver", "run_on_workers", ON_DASK])
def run_anywhere(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["run_on_workers", ON_DASK])
def run_on_cluster(request):
    """On each executor that has worker processes."""
    return request.getfixturevalue(request.param)
