"""`minidoop simulate job`, for Python."""

from collections.abc import Iterable, Mapping

from simulator.jobs.options import modelled_as, starting_point, with_options
from simulator.jobs.outcome import JobOutcome, Sweep
from simulator.jobs.reporting import simulate

MAX_SWEEP = 20


def simulate_job(
    job: str | None = None, /, *, conf: Mapping[str, object] | None = None, **options: float | str
) -> JobOutcome:
    """Simulate a recorded job's id, a ready-made scenario, or just what the options describe.

    The options are the command's, as in `input_size="1t"`, and `conf` holds its `-D` settings.
    """
    return simulate(with_options(starting_point(job), options, conf or {}))


def sweep_job(
    option: str,
    values: Iterable[float | str],
    job: str | None = None,
    /,
    *,
    conf: Mapping[str, object] | None = None,
    **options: float | str,
) -> Sweep:
    """Simulate a job once for each value of an option, or of a setting."""
    values, conf = list(values), dict(conf or {})
    if not 1 <= len(values) <= MAX_SWEEP:
        raise ValueError(f"Bad --sweep of {len(values)} values: expected 1 to {MAX_SWEEP}")
    name = modelled_as(option) if "." in option else option.lstrip("-").replace("-", "_")
    if name is None:
        raise ValueError(f"Bad --sweep {option}: the simulator does not model that setting")
    base = starting_point(job)
    # A bad value is refused before any time is spent on the others.
    scenarios = [
        with_options(base, options, conf | {name: value})
        if "." in name
        else with_options(base, options | {name: value}, conf)
        for value in values
    ]
    return Sweep(option.lstrip("-"), list(map(str, values)), list(map(simulate, scenarios)))
