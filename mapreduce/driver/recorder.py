"""Keeps a job's history file current."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from mapreduce import history, job_log
from mapreduce.counters import Counters
from mapreduce.driver.commit import OUTPUT_DIRECTORY
from mapreduce.formats.listing import INPUT_PATHS
from mapreduce.history import AttemptHistory, JobHistory, State
from mapreduce.scheduling.scheduler import Attempt, Scheduler
from mapreduce.worker.tasks import Plan
from minidoop.config.home import chosen_user, own_user
from minidoop.fs import resolve

SAVE_INTERVAL_S = 1.0


class Recorder:
    """History is an aid: when it cannot be written, the job says so once and goes on."""

    def __init__(self, plan: Plan, scheduler: Scheduler, executor: str, *, uses_dfs: bool) -> None:
        conf = self._conf = plan.conf
        self._job_id, self._scheduler, self._executor = plan.job_id, scheduler, executor
        local, in_dfs = history.history_uris(conf)
        self._fs, self._root = resolve(in_dfs if uses_dfs else local, conf)
        self._directory = f"{self._root}/{plan.job_id}"
        self._started_s = time.monotonic()
        self._epoch_s = time.time() - self._started_s
        self._due_s = self._started_s + SAVE_INTERVAL_S / 2
        self._prepared = self._warned = False
        self.notes: dict[str, dict[str, str]] = defaultdict(dict)
        """Each attempt's input, status and error."""
        self._logged: set[str] = set()

    def is_due(self, now_s: float) -> bool:
        return now_s >= self._due_s

    def kill_requested(self) -> bool:
        with suppress(OSError):
            return self._fs.exists(f"{self._directory}/{history.KILL_FILE}")
        return False

    def save_log(self, attempt_id: str, log: bytes) -> None:
        if log and self._write(f"{history.LOG_DIRECTORY}/{attempt_id}", log):
            self._logged.add(attempt_id)

    def save(
        self,
        state: State,
        counters: Callable[[], Counters],
        partition_bytes: list[int],
        error: str = "",
    ) -> None:
        conf, scheduler, now_s = self._conf, self._scheduler, time.monotonic()
        record = JobHistory(
            version=history.FORMAT_VERSION,
            id=self._job_id,
            name=conf["mapreduce.job.name"],
            user=chosen_user() or own_user(),
            state=state,
            started_ms=self._ms(self._started_s),
            updated_ms=self._ms(now_s),
            finished_ms=None if state == "RUNNING" else self._ms(now_s),
            input=conf.get(INPUT_PATHS, ""),
            output=conf.get(OUTPUT_DIRECTORY, ""),
            executor=self._executor,
            maps=len(scheduler.tasks("map")),
            reduces=len(scheduler.tasks("reduce")),
            map_progress=scheduler.progress("map"),
            reduce_progress=scheduler.progress("reduce"),
            error=error,
            counters=counters().by_group(),
            partition_bytes=partition_bytes,
            attempts=list(map(self._attempt, scheduler.attempts.values())),
        )
        self._write(history.JOB_FILE, json.dumps(record).encode())
        # The file grows with the number of tasks, so large jobs save it less often.
        cost_s = time.monotonic() - now_s
        self._due_s = now_s + max(SAVE_INTERVAL_S, min(50 * cost_s, 20))

    def _attempt(self, attempt: Attempt) -> AttemptHistory:
        notes = self.notes[attempt.id]
        return AttemptHistory(
            id=attempt.id,
            kind=attempt.task.kind,
            task=attempt.task.index,
            state=attempt.state,
            slot=attempt.slot.name,
            locality=attempt.locality,
            speculative=attempt.speculative,
            started_ms=self._ms(attempt.started_s),
            finished_ms=None if attempt.finished_s is None else self._ms(attempt.finished_s),
            progress=attempt.progress,
            input=notes.get("input", ""),
            status=notes.get("status", ""),
            error=notes.get("error", ""),
            has_log=attempt.id in self._logged,
        )

    def _ms(self, monotonic_s: float) -> int:
        return round(1000 * (self._epoch_s + monotonic_s))

    def _write(self, name: str, data: bytes) -> bool:
        try:
            if not self._prepared:
                self._make_directory()
                self._prepared = True
            self._fs.write_bytes(f"{self._directory}/{name}", data)
        except OSError as error:
            if not self._warned:
                self._warned = True
                job_log.info("mapreduce.Job", f"Cannot write the job's history: {error}", "WARN")
            return False
        return True

    def _make_directory(self) -> None:
        """Each job's history is private, in a directory where every user can make one."""
        if not self._fs.exists(self._root):
            missing = [self._root]
            while not self._fs.exists(parent := os.path.dirname(self._fs.absolute(missing[-1]))):
                missing.append(parent)
            self._fs.makedirs(self._root, exist_ok=True)
            for directory in missing if self._fs.scheme != "file" else ():
                self._fs.chmod(directory, 0o1777 if directory in (self._root, "/tmp") else 0o755)
        self._fs.mkdir(self._directory, exist_ok=True, mode=0o700)
