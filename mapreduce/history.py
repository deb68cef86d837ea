"""Job history: a file for each job, which its driver keeps current and others read.

<done-dir>/<job id>/job.json          a `JobHistory`
<done-dir>/<job id>/logs/<attempt id> what the attempt printed, if anything
<done-dir>/<job id>/kill              asks the driver to stop
"""

import json
import re
import time
from collections.abc import Iterable
from typing import Literal, NamedTuple, NotRequired, TypedDict

from minidoop.config import Configuration
from minidoop.fs import FileSystem, resolve

FORMAT_VERSION = 1
JOB_FILE, LOG_DIRECTORY, KILL_FILE = "job.json", "logs", "kill"
JOB_ID = re.compile(r"job_\d+_\d{4}")
ABANDONED_AFTER_MS = 60_000
"""A running job's file is rewritten every few seconds, unless its driver has been killed."""

Kind = Literal["map", "reduce"]
Locality = Literal["data-local", "rack-local", "other", ""]
State = Literal["RUNNING", "SUCCEEDED", "FAILED", "KILLED"]
Histories = Iterable[tuple[FileSystem, str]]
"""The directories to look in, each with its file system."""


class SplitHistory(TypedDict):
    path: str
    start: int
    length: int
    hosts: list[str]


class NodeHistory(TypedDict):
    rack: str
    """Empty if the executor does not know it."""
    slots: int
    slow_factor: float


class AttemptDetails(TypedDict, total=False):
    """What is known of some attempts only, and of none in an older history."""

    node: str
    split: SplitHistory
    """Of a map that reads a range of one file."""
    working_ms: int
    """When the worker's start-up ended and the task's own work began."""
    input_bytes: int
    """What a map has read, or a reducer has to fetch."""
    output_bytes: int
    """What a map has left for the reducers, or else what the attempt has written."""
    cpu_ms: int
    counters: dict[str, int]
    """By each counter's place in the job's `counter_names`. `attempt_counters` reads them."""
    cause: str
    """Of a failure: the last exception, as `KeyError: 'x'`. `error` has the traceback."""
    record: str
    """Of a failure: what was being processed, as `While mapping the record at ...`."""


class AttemptHistory(AttemptDetails):
    id: str
    kind: Kind
    task: int
    state: State
    slot: str
    locality: Locality
    speculative: bool
    started_ms: int
    finished_ms: int | None
    progress: float
    input: str
    status: str
    error: str
    has_log: bool


class JobHistory(TypedDict):
    version: int
    id: str
    name: str
    user: str
    state: State
    started_ms: int
    updated_ms: int
    finished_ms: int | None
    input: str
    output: str
    executor: str
    maps: int
    reduces: int
    map_progress: float
    reduce_progress: float
    error: str
    counters: dict[str, dict[str, int]]
    partition_bytes: list[int]
    attempts: list[AttemptHistory]
    submitted_ms: NotRequired[int]
    """Before the input was listed. From `started_ms` on, tasks run and the output is committed."""
    slots: NotRequired[int]
    """The most attempts that could run at once."""
    cores: NotRequired[int]
    """Of the driver's machine."""
    nodes: NotRequired[dict[str, NodeHistory]]
    settings: NotRequired[dict[str, str]]
    """Those that a simulation of the job needs."""
    counter_names: NotRequired[list[tuple[str, str]]]
    cause: NotRequired[str]
    record: NotRequired[str]
    """These two are those of the attempt that made the job fail."""
    skipped: NotRequired[list[str]]
    """Where the first bad records are, and what is wrong with them."""
    given_up: NotRequired[list[str]]
    """The tasks that the output goes without, each with its input and its last exception."""


def attempt_counters(job: JobHistory, attempt: AttemptHistory) -> dict[str, dict[str, int]]:
    """Return an attempt's counters by group, as the job's are."""
    groups: dict[str, dict[str, int]] = {}
    for place, value in attempt.get("counters", {}).items():
        group, name = job["counter_names"][int(place)]
        groups.setdefault(group, {})[name] = value
    return groups


def history_directory(conf: Configuration) -> str:
    """Return where the jobs that use the DFS are recorded."""
    return conf["mapreduce.jobhistory.done-dir"]


class RecordedJob(NamedTuple):
    """A job's directory in a history."""

    fs: FileSystem
    directory: str

    def read(self) -> JobHistory:
        history: JobHistory = json.loads(self.fs.read_bytes(f"{self.directory}/{JOB_FILE}"))
        if not isinstance(history, dict) or history.get("version") != FORMAT_VERSION:
            raise ValueError(f"Not a job history of format version {FORMAT_VERSION}")
        if missing := JobHistory.__required_keys__ - set(history):
            raise ValueError(f"The job history lacks {', '.join(sorted(missing))}")
        silent_ms = time.time_ns() // 10**6 - history["updated_ms"]
        if history["state"] == "RUNNING" and silent_ms > ABANDONED_AFTER_MS:
            history["state"], history["finished_ms"] = "KILLED", history["updated_ms"]
            history["error"] = "The job's driver has stopped reporting"
            for attempt in history["attempts"]:
                if attempt["state"] == "RUNNING":
                    attempt["state"], attempt["finished_ms"] = "KILLED", history["updated_ms"]
        return history

    def log(self, attempt_id: str) -> bytes:
        return self.fs.read_bytes(f"{self.directory}/{LOG_DIRECTORY}/{attempt_id}")

    def request_kill(self) -> None:
        self.fs.write_bytes(f"{self.directory}/{KILL_FILE}", b"")


def history_uris(conf: Configuration) -> tuple[str, str]:
    """The first is for jobs that need no cluster. Reaching the second may start one."""
    return f"file:{conf['minidoop.home']}/history", history_directory(conf)


def open_histories(conf: Configuration) -> Histories:
    return (resolve(uri, conf) for uri in history_uris(conf))


def find_job(job_id: str, histories: Histories) -> RecordedJob | None:
    if not JOB_ID.fullmatch(job_id):
        raise ValueError(f"JobId string : {job_id} is not properly formed")
    for fs, root in histories:
        if fs.exists(f"{root}/{job_id}/{JOB_FILE}"):
            return RecordedJob(fs, f"{root}/{job_id}")
    return None


def all_jobs(histories: Histories) -> dict[str, RecordedJob]:
    """Return the jobs by their ids."""
    return {
        status.name: RecordedJob(fs, status.path)
        for fs, root in histories
        if fs.isdir(root)
        for status in fs.scandir(root)
        if JOB_ID.fullmatch(status.name)
    }
