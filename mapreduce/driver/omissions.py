"""What a job's output goes without: the records that were skipped, and the tasks given up."""

from collections.abc import Iterable

from mapreduce import job_log
from mapreduce.counters import Counter, Counters
from mapreduce.errors import JobFailedError
from mapreduce.scheduling.tasks import TaskState

MAX_NAMED = 10
"""The job's log and history name this many. A task's log has more."""
_SKIPPED = (
    ("record", Counter.MAP_SKIPPED_RECORDS, Counter.MAP_INPUT_RECORDS),
    ("group", Counter.REDUCE_SKIPPED_GROUPS, Counter.REDUCE_INPUT_GROUPS),
)


class Omissions:
    def __init__(self) -> None:
        self._skipped: dict[TaskState, list[str]] = {}
        self.given_up: list[str] = []
        self.skipped: list[str] = []
        """The first places, once the job has ended."""

    def note_skipped(self, task: TaskState, places: list[str]) -> None:
        self._skipped[task] = places[:MAX_NAMED]

    def note_given_up(self, task: TaskState, given: str, cause: str) -> None:
        """`given` names the task's input."""
        self.given_up.append(f"{task.kind} task {task.index} ({given}): {cause}")
        job_log.info("mapreduce.Job", f"The output goes without {self.given_up[-1]}", "WARN")

    def conclude(self, tasks: Iterable[TaskState], counters: Counters, job_id: str) -> None:
        """Say what was skipped. If that is everything, the fault lies in the job, which fails."""
        self.skipped = [place for task in tasks for place in self._skipped.get(task, ())]
        del self.skipped[MAX_NAMED:]
        places = "".join(f"\n\t{place}" for place in self.skipped)
        totals = []
        for unit, skipped, read in _SKIPPED:
            if count := counters[skipped]:
                if not counters[read]:
                    raise JobFailedError(f"Job failed: every {unit} is bad.{places}")
                totals.append(f"{count} bad {unit}{'s' * (count > 1)}")
        if totals:
            more = f"\n\tFor more: mapred job -logs {job_id}" * (len(self.skipped) == MAX_NAMED)
            job_log.info("mapreduce.Job", f"Skipped {' and '.join(totals)}:{places}{more}", "WARN")
