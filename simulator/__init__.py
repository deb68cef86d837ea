"""The real scheduler and the real block manager, driven in virtual time."""

from simulator.jobs.api import simulate_job, sweep_job
from simulator.jobs.outcome import JobOutcome, Limit, Sweep

__all__ = ["JobOutcome", "Limit", "Sweep", "simulate_job", "sweep_job"]
