"""Jobs in a row, each of which takes the pairs of the one before."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from mapreduce.counters import Counters
from mapreduce.driver.dataset import Dataset
from mapreduce.driver.in_memory import Applied, MemoryInput, run_in_memory
from mapreduce.driver.submission import check_jobs, submitting
from mapreduce.errors import JobError
from mapreduce.job import Job, Source
from mapreduce.records import Collector
from mapreduce.records.batch import Pair
from mapreduce.worker.tasks import Plan
from minidoop.host.paths import PathLike


class PipelineCounters(Counters):
    """The totals of a pipeline's jobs. `by_job` has each one's own, in order."""

    def __init__(self, by_job: Sequence[Counters]) -> None:
        super().__init__()
        self.by_job = list(by_job)
        for counters in by_job:
            self.merge(counters)


def _trial_plans(jobs: Sequence[Job], source: Source) -> list[Plan]:
    """Plan a job that is repeated only once, with an empty source for the pairs yet to come."""
    later = {id(job): (job, MemoryInput()) for job in jobs[1:]}
    sourced = [*zip(jobs, [source], strict=False), *later.values()]
    return [job.plan(each, hands_on=True) for job, each in sourced]


class Pipeline:
    """Runs as one job would. Only its first input format and its last output format are used."""

    def __init__(self, *steps: "Job | Pipeline") -> None:
        self.jobs: list[Job] = []
        for step in steps:
            if not isinstance(step, Job | Pipeline):
                raise JobError(f"Each argument of Pipeline is a Job or a Pipeline; got {step!r}")
            self.jobs += step.jobs if isinstance(step, Pipeline) else [step]
        if not self.jobs:
            raise JobError("A Pipeline needs at least one job")

    def run(
        self,
        source: Source = None,
        target: PathLike | None = None,
        *,
        overwrite: bool | None = None,
        verbose: bool = True,
        client: Any = None,
    ) -> PipelineCounters:
        """As `Job.run`. What can be checked of any job is checked before the first one runs."""
        *earlier, last = self.jobs
        with submitting(verbose=False):
            final_plan = last.plan(MemoryInput() if earlier else source, target, overwrite)
            check_jobs([*_trial_plans(earlier, source), final_plan], client)
        with self._up_to_last(source, verbose, client) as (given, counters):
            final = last.run(given, target, overwrite=overwrite, verbose=verbose, client=client)
        return PipelineCounters([*counters, final])

    def persist(
        self, source: Source = None, *, verbose: bool = True, client: Any = None
    ) -> Dataset:
        """As `Job.persist`."""
        with submitting(verbose=False):
            check_jobs(_trial_plans(self.jobs, source), client)
        with self._up_to_last(source, verbose, client) as (given, counters):
            dataset = self.jobs[-1].persist(given, verbose=verbose, client=client)
        dataset.counters = PipelineCounters([*counters, dataset.counters])
        return dataset

    def apply(self, pairs: Iterable[Pair]) -> Applied:
        """As `Job.apply`."""
        batches, by_job = list(Collector.batches(pairs)), []
        for job in self.jobs:
            with submitting(verbose=False):
                plan = job.plan(MemoryInput(batches))
            batches, counters = run_in_memory(plan)
            by_job.append(counters)
        return Applied(batches, PipelineCounters(by_job))

    @contextmanager
    def _up_to_last(
        self, source: Source, verbose: bool, client: Any
    ) -> Iterator[tuple[Source, list[Counters]]]:
        """Run all jobs but the last. Yield its source, and their counters."""
        by_job = []
        with ExitStack() as latest:
            for job in self.jobs[:-1]:
                source = job.persist(source, verbose=verbose, client=client)
                latest.close()
                latest.enter_context(source)
                by_job.append(source.counters)
            yield source, by_job
