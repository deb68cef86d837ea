"""A job from start to end: check, split, run the tasks, commit and tidy up."""

import random
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from typing import Any

from mapreduce import job_log
from mapreduce.counters import Counters
from mapreduce.driver.commit import OUTPUT_DIRECTORY, Committer
from mapreduce.driver.executors.base import Executor
from mapreduce.driver.executors.uber import UberExecutor
from mapreduce.driver.side_files import ARCHIVES, FILES, side_files
from mapreduce.driver.supervisor import Supervisor
from mapreduce.driver.workspace import Workspace
from mapreduce.errors import JobError
from mapreduce.formats.base import InputSplit
from mapreduce.formats.files import FileSplit
from mapreduce.formats.listing import INPUT_PATHS, split_paths
from mapreduce.history import history_directory
from mapreduce.inheritance.snapshot import has_user_code
from mapreduce.worker.tasks import Directories, Plan
from minidoop.client.filesystem import DistributedFileSystem
from minidoop.client.namenode import NODES_AS_HOSTS
from minidoop.cluster.compute import has_slots
from minidoop.cluster.control import Cluster
from minidoop.config import Configuration, SettingError
from minidoop.fs import resolve
from minidoop.host.paths import split_uri

_UBER = "mapreduce.job.ubertask.enable"
_TINY_BYTES = 1 << 20
# A job that tunes how failures are handled expects them, and only a worker survives a crash.
_NEEDS_WORKERS = (
    "mapreduce.task.timeout",
    "mapreduce.map.maxattempts",
    "mapreduce.reduce.maxattempts",
    "mapreduce.map.speculative",
    "mapreduce.reduce.speculative",
)


def new_job_id() -> str:
    return f"job_{time.time_ns() // 10**6}_{random.SystemRandom().randrange(1, 10_000):04}"


def run_job(plan: Plan, client: Any = None) -> Counters:
    conf, job_id = plan.conf, plan.job_id
    committer = _check_output(plan)
    files = side_files(conf)
    if _wants_datanodes(conf, client):
        conf[NODES_AS_HOSTS] = True
    splits = plan.input_format.splits(conf)
    job_log.info("mapreduce.JobSubmitter", f"number of splits:{len(splits)}")
    conf["mapreduce.job.id"], conf["mapreduce.job.maps"] = job_id, len(splits)  # for users' code
    with ExitStack() as stack:
        workspace = stack.enter_context(closing(Workspace(job_id, conf)))
        supervisor = Supervisor(plan, splits, time.monotonic)
        executor = stack.enter_context(closing(_executor(plan, splits, supervisor, client)))
        scratch_uri = executor.prepare(plan, files, workspace)
        directories = Directories(scratch_uri, committer.staging_uri if committer else "")
        if committer:
            workspace.remove_at_end(committer.staging_uri)
            committer.prepare()
        application_id = "application" + job_id.removeprefix("job")
        job_log.info("mapreduce.JobSubmitter", f"Submitted application {application_id}")
        if url := _tracking_url(job_id, conf):
            job_log.info("mapreduce.Job", f"The url to track the job: {url}")
        job_log.info("mapreduce.Job", f"Running job: {job_id}")
        uber = str(executor.name == "uber").lower()
        job_log.info("mapreduce.Job", f"Job {job_id} running in uber mode : {uber}")
        with supervisor.recording(executor.name, uses_dfs=_uses_dfs(conf)):
            writers = supervisor.run(executor, directories)
            executor.close()
            if committer:
                committer.commit(writers)
        return supervisor.counters()


def _check_output(plan: Plan) -> Committer | None:
    plan.output_format.check(plan.conf)
    if not plan.output_format.writes_files:
        return None
    if not plan.conf.get(OUTPUT_DIRECTORY):
        raise JobError("Output directory not set.")
    return Committer(plan.job_id, plan.output_format, plan.conf)


def _uses_dfs(conf: Configuration) -> bool:
    default = split_uri(conf["fs.defaultFS"]).scheme
    paths = [*split_paths(conf.get(INPUT_PATHS, "")), conf.get(OUTPUT_DIRECTORY, "")]
    schemes = {split_uri(path).scheme or default for path in paths if path}
    return default in schemes & {"hdfs", "minidoop"}


def _tracking_url(job_id: str, conf: Configuration) -> str | None:
    fs = resolve(history_directory(conf), conf)[0] if _uses_dfs(conf) else None
    if isinstance(fs, DistributedFileSystem):
        return f"{fs.namenode.url()}/jobs/{job_id}"
    return None


def _is_tiny(splits: Sequence[InputSplit]) -> bool:
    # Several small splits may be a way to spread heavy work.
    return len(splits) <= 1 and all(
        isinstance(split, FileSplit) and split.length <= _TINY_BYTES for split in splits
    )


def _may_use_driver(conf: Configuration) -> bool:
    # Signals, standard streams and the current directory belong to the whole process.
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and not (conf.get(FILES) or conf.get(ARCHIVES))


def _framework(conf: Configuration, client: Any) -> str:
    return "dask" if client else conf["mapreduce.framework.name"].strip()


def _wants_datanodes(conf: Configuration, client: Any) -> bool:
    wants_driver = conf.is_set(_UBER) and conf.get_bool(_UBER)
    return has_slots(conf) and _framework(conf, client) != "dask" and not wants_driver


def _executor(
    plan: Plan, splits: Sequence[InputSplit], supervisor: Supervisor, client: Any
) -> Executor:
    framework = _framework(plan.conf, client)
    if framework == "dask":
        if not find_spec("distributed"):
            raise JobError("Dask is not installed: install minidoop with its extra `dask`")
        from mapreduce.driver.executors.dask import DaskExecutor

        return DaskExecutor(plan.conf, client, {host for s in splits for host in s.locations})
    # Tutorials' mapred-site.xml says yarn.
    if framework not in ("local", "yarn", "classic"):
        raise SettingError(
            f"Bad value '{framework}' for mapreduce.framework.name: expected local or dask"
        )
    conf, is_tiny = plan.conf, _is_tiny(splits)
    # Whoever tries a job on a sample wants to see what it prints.
    echo = is_tiny and not conf.is_set(_UBER)
    # A job on local files neither needs the cluster nor starts it.
    if _wants_datanodes(conf, client) and Cluster(conf).namenode().pid:
        from mapreduce.driver.executors.datanodes import DatanodeExecutor

        return DatanodeExecutor(conf, echo=echo)
    if _may_use_driver(conf):
        if conf.is_set(_UBER):
            if conf.get_bool(_UBER):
                return UberExecutor(supervisor.react, user_code=has_user_code(plan))
        elif is_tiny and not any(map(conf.is_set, _NEEDS_WORKERS)) and not has_user_code(plan):
            return UberExecutor(supervisor.react, user_code=False)
    from mapreduce.driver.executors.local import LocalExecutor, usable_cores

    workers = conf.get_int("mapreduce.local.map.tasks.maximum", usable_cores(), minimum=1)
    return LocalExecutor(workers, echo=echo)
