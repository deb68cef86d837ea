"""Carries out the scheduler's decisions on an executor, and keeps the results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from mapreduce import job_log
from mapreduce.context import max_failed_percent, skips_bad_input
from mapreduce.counters import Counter, Counters
from mapreduce.driver.executors.base import Executor, pack
from mapreduce.driver.progress import ProgressBar, ProgressLines
from mapreduce.driver.recorder import Recorder
from mapreduce.errors import JobError, JobFailedError, JobKilledError
from mapreduce.formats.base import InputSplit
from mapreduce.history import Kind, State
from mapreduce.scheduling.scheduler import Scheduler
from mapreduce.scheduling.tasks import Attempt, Policy, TaskState
from mapreduce.shuffle.ordering import Shape, merge_shapes
from mapreduce.shuffle.routing import ReduceInput, Router
from mapreduce.worker.attempts import Event, Failed, Progressed, Succeeded
from mapreduce.worker.tasks import Assignment, Directories, Plan, TaskResult
from minidoop.config import Configuration

_POLL_S = 0.2
_KINDS: tuple[Kind, ...] = ("map", "reduce")
_LOCALITY_COUNTERS = {
    "data-local": Counter.DATA_LOCAL_MAPS,
    "rack-local": Counter.RACK_LOCAL_MAPS,
    "other": Counter.OTHER_LOCAL_MAPS,
}


def _policy(kind: Kind, conf: Configuration) -> Policy:
    skips_bad_input(conf, is_map=kind == "map")  # a bad value is refused before any task starts
    percent = max_failed_percent(conf, kind)
    attempts = conf.get_int(f"mapreduce.{kind}.maxattempts", minimum=1)
    return Policy(attempts, conf.get_bool(f"mapreduce.{kind}.speculative"), percent)


class Supervisor:
    def __init__(
        self, plan: Plan, splits: Sequence[InputSplit], clock: Callable[[], float]
    ) -> None:
        self._clock = clock
        self._plan, conf = plan, plan.conf
        # As in Hadoop, the longest split is map 0. Reducers read the maps in the input's order.
        lengths = [0 if split.keeps_place else split.length for split in splits]
        longest_first = sorted(range(len(splits)), key=lambda place: -lengths[place])
        splits = [splits[place] for place in longest_first]
        self._job_id, self._splits = plan.job_id, splits
        self._timeout_s = conf.get_seconds("mapreduce.task.timeout", unit="ms")
        maps = [
            TaskState("map", index, split.length, split.locations, split.racks)
            for index, split in enumerate(splits)
        ]
        self._maps_in_input_order = [maps[index] for index in np.argsort(longest_first)]
        policies = {kind: _policy(kind, conf) for kind in _KINDS}
        reducers = plan.shuffle.reducers
        self._scheduler = Scheduler(self._job_id, maps, reducers, policies, self._timeout_s)
        self._results: dict[TaskState, TaskResult] = {}
        self._job_counters = Counters()
        self._partition_bytes = np.zeros(reducers, np.int64)
        self._router = Router(plan.shuffle)
        self._shape: Shape = None
        self._progress = ProgressLines()

    @contextmanager
    def recording(self, executor: str, *, uses_dfs: bool, url: str | None) -> Iterator[None]:
        """Log and record how the job ends. `url` is its page."""
        if job_log.is_in_notebook():
            name, reducers = self._plan.conf["mapreduce.job.name"], self._plan.shuffle.reducers
            self._progress = ProgressBar(name, self._job_id, url, has_reducers=reducers > 0)
        self._recorder = Recorder(self._plan, self._scheduler, executor, uses_dfs=uses_dfs)
        try:
            yield
        except BaseException as error:
            for attempt in list(self._scheduler.running.values()):
                self._recorder.save_log(attempt.id, self._executor.kill(attempt.id))
                self._scheduler.killed(attempt, self._clock())
            killed = isinstance(error, (KeyboardInterrupt, JobKilledError))
            state: State = "KILLED" if killed else "FAILED"
            job_log.info("mapreduce.Job", f"Job {self._job_id} failed with state {state}")
            self._save(state, str(error))
            if type(error) is JobError or isinstance(error, (OSError, ValueError)):
                raise JobFailedError(str(error)) from error
            raise
        self._save("SUCCEEDED")
        job_log.info("mapreduce.Job", f"Job {self._job_id} completed successfully")
        job_log.info("mapreduce.Job", self.counters().report())

    def run(self, executor: Executor, directories: Directories) -> dict[str, set[str]]:
        """Run every task. Return the winning attempts in order, with the files that they wrote."""
        self._executor, self._directories, scheduler = executor, directories, self._scheduler
        self._show_progress()
        self._assign()
        self._recorder.prepare()  # while the first tasks run
        while not scheduler.finished:
            events = executor.poll(_POLL_S)
            if lost := executor.lost_hosts():
                self._lose(lost)
            self.react(events)
            self._assign()
        tasks = [*self._maps_in_input_order, *scheduler.tasks("reduce")]
        self._recorder.omissions.conclude(tasks, self.counters(), self._job_id)
        return {task.winner.id: self._results[task].output_names for task in tasks if task.winner}

    def react(self, events: list[Event]) -> None:
        """Act on the executor's news, and on the time that has passed."""
        for event in events:
            self._handle(event)
        for attempt in self._scheduler.stalled(self._clock()):
            log = self._executor.kill(attempt.id)
            self._handle(Failed(attempt.id, f"Timed out after {self._timeout_s:g} secs", log=log))
        self._show_progress()
        if self._recorder.is_due(self._clock()):
            self._save("RUNNING")
            if self._recorder.kill_requested():
                raise JobKilledError(f"Job {self._job_id} was killed")

    def counters(self) -> Counters:
        """Return the counters of the job, and of each task's one winning attempt."""
        total = Counters()
        total.merge(self._job_counters)
        for task, result in self._results.items():
            if task.winner:
                total.merge(result.counters)
        return total

    def _assign(self) -> None:
        if not self._scheduler.finished:
            slots = self._executor.slots()
            self._recorder.offered(slots, self._executor.slowdowns())
            for attempt in self._scheduler.assign(slots, self._clock()):
                self._launch(attempt)

    def _launch(self, attempt: Attempt) -> None:
        task = attempt.task
        given: InputSplit | ReduceInput
        if task.kind == "map":
            given = self._splits[task.index]
            self._recorder.launched(attempt, given)
            self._count(_LOCALITY_COUNTERS[attempt.locality])
            if len(task.attempts) == 1:
                self._count(Counter.SPLIT_RAW_BYTES, len(pack(given)))
        else:
            given = self._reduce_input(task.index)
            task.size = self._partition_bytes[task.index] = given.nbytes
            self._recorder.launched(attempt, None)
        self._count_for(task, "TOTAL_LAUNCHED")
        assignment = Assignment(attempt.id, task.kind, task.index, given, self._directories)
        self._executor.launch(
            attempt.slot, assignment._replace(is_last=self._scheduler.all_started)
        )

    def _reduce_input(self, partition: int) -> ReduceInput:
        results = (self._results[task] for task in self._maps_in_input_order if task.winner)
        outputs = [result.map_output for result in results if result.map_output]
        return self._router.input_of(partition, outputs)

    def _handle(self, event: Event) -> None:
        # News of an attempt that has been given up on is too late to count.
        if not (attempt := self._scheduler.running.get(event.attempt_id)):
            return
        if isinstance(event, Progressed):
            self._progressed(attempt, event)
            return
        if event.last:
            self._progressed(attempt, event.last)
        if isinstance(event, Failed):
            self._failed(attempt, event.with_source())
        else:
            self._succeeded(attempt, event)

    def _progressed(self, attempt: Attempt, event: Progressed) -> None:
        now_s = self._clock()
        # News takes a while to arrive, so the earliest estimate is the best.
        working_s = max(attempt.started_s, now_s - event.worked_s)
        attempt.working_s = min(working_s, attempt.working_s or working_s)
        self._recorder.progressed(event)
        self._scheduler.progressed(attempt, event.fraction, now_s)

    def _succeeded(self, attempt: Attempt, event: Succeeded) -> None:
        task, output = attempt.task, event.result.map_output
        self._count_time(attempt)
        checksum = output.checksum if output else 0
        for useless in self._scheduler.succeeded(attempt, self._clock(), checksum):
            self._kill(useless)
        skips = "".join(f"Skipped {place}\n" for place in event.skipped)
        self._recorder.save_log(attempt.id, event.log + skips.encode(errors="backslashreplace"))
        self._recorder.omissions.note_skipped(task, event.skipped)
        earlier, self._results[task] = self._results.get(task), event.result
        if output:
            self._shape = merge_shapes(self._shape, output.shape)
            self._partition_bytes += output.partition_sizes()
        if earlier and earlier.map_output:
            self._partition_bytes -= earlier.map_output.partition_sizes()

    def _failed(self, attempt: Attempt, event: Failed) -> None:
        self._recorder.save_log(attempt.id, event.log)
        if event.shuffle_error:
            self._count(Counter.FAILED_SHUFFLE)
            self._count(event.shuffle_error)
        if culprit := self._scheduler.attempts.get(event.lost_map_attempt):
            self._kill(attempt)
            if not self._scheduler.output_lost(culprit):
                return  # another reducer has found the same
            attempt = culprit
        else:
            self._count_time(attempt)
        self._count_for(attempt.task, "NUM_FAILED")
        self._recorder.failed(attempt.id, event)
        job_log.info(
            "mapreduce.Job", f"Task Id : {attempt.id}, Status : FAILED\nError: {event.summary}"
        )
        task = attempt.task
        if not self._scheduler.failed(attempt, self._clock()) or event.ends_job:
            self._recorder.fatal = event
            times = "once" if task.failures == 1 else f"{task.failures} times"
            raise JobFailedError(
                f"Job failed: {task.kind} task {task.index} failed {times}.\n{event.explanation()}"
            )
        if task.given_up:
            given = self._splits[task.index] if task.kind == "map" else f"partition {task.index}"
            self._recorder.omissions.note_given_up(task, str(given), event.summary)

    def _lose(self, hosts: set[str]) -> None:
        finished = [task for task in self._scheduler.tasks("map") if task.winner]
        for attempt in self._scheduler.nodes_lost(hosts):
            self._kill(attempt)
        for task in finished:
            if not task.winner:  # its output has gone, so its attempt now counts as killed
                self._count(Counter.NUM_KILLED_MAPS)

    def _kill(self, attempt: Attempt) -> None:
        self._recorder.save_log(attempt.id, self._executor.kill(attempt.id))
        self._scheduler.killed(attempt, self._clock())
        self._count_for(attempt.task, "NUM_KILLED")
        self._count_time(attempt)

    def _count(self, counter: Counter, amount: int = 1) -> None:
        self._job_counters.add(counter.value, amount)

    def _count_for(self, task: TaskState, prefix: str, amount: int = 1) -> None:
        self._count(Counter[f"{prefix}_{task.kind.upper()}S"], amount)

    def _count_time(self, attempt: Attempt) -> None:
        elapsed_ms = round(1000 * (self._clock() - attempt.started_s))
        self._count_for(attempt.task, "MILLIS", elapsed_ms)
        self._count_for(attempt.task, "SLOTS_MILLIS", elapsed_ms)

    def _show_progress(self) -> None:
        maps, reduces = (int(100 * self._scheduler.progress(kind)) for kind in _KINDS)
        self._progress.update(maps, reduces, self._clock())

    def _save(self, state: State, error: str = "") -> None:
        if state != "RUNNING":
            self._progress.end(state.lower())
        sizes = self._partition_bytes.tolist()
        self._recorder.save(state, self.counters, self._executor.log, sizes, error)
