"""A simulation's outcome as one page of HTML, which needs no other file and no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from minidoop.host.units import counted, duration_text
from simulator.jobs import summary as job_summary
from simulator.jobs.outcome import JobOutcome, Sweep
from simulator.reports import charts
from simulator.reports.timeline import timeline
from simulator.storage import summary as storage_summary
from simulator.storage.scenario import Outcome

_MAX_BARS = 12_000  # on a page, which then stays under 2 MB

_templates = Environment(
    loader=PackageLoader("simulator.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(duration=duration_text, counted=counted, percent="{:.2%}".format)
_templates.globals.update(charts=charts, timeline=timeline, summary=job_summary.summary)


def job_page(outcome: JobOutcome) -> str:
    return _templates.get_template("job.html").render(outcome=outcome, max_bars=_MAX_BARS)


def sweep_page(sweep: Sweep) -> str:
    headings, rows = job_summary.sweep_table(sweep)
    return _templates.get_template("sweep.html").render(
        sweep=sweep, headings=headings, rows=rows, max_bars=_MAX_BARS // len(sweep.outcomes)
    )


def healing_page(outcome: Outcome) -> str:
    facts = storage_summary.summary(outcome)
    return _templates.get_template("healing.html").render(outcome=outcome, facts=facts)
