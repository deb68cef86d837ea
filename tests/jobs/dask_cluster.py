"""A Dask cluster on loopback, started with Dask's own commands."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

from tests.waiting import eventually


class DaskCluster(ExitStack):
    def __init__(self, directory):
        super().__init__()
        self._directory = directory
        file = directory / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={file}")
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.settings = {
            "mapreduce.framework.name": "dask",
            "mapreduce.dask.scheduler": self.address,
            "mapreduce.dask.timeout": "60s",
        }

    def add_worker(self, *options, threads=1):
        options += (f"--nthreads={threads}", "--no-nanny", f"--local-directory={self._directory}")
        return self._start("worker", self.address, *options)

    def _start(self, *args):
        loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        with open(self._directory / "log", "ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *args, *loopback],
                stdout=log,
                stderr=log,
                cwd=self._directory,
                env=os.environ | {"MINIDOOP_HOME": str(self._directory / "unused")},
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process
