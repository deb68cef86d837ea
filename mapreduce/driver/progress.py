"""Showing how far a job has got: as lines of its log, or in a notebook as a bar."""

from html import escape
from typing import Any

from mapreduce import job_log

_INTERVAL_S = 1.0


class ProgressLines:
    def __init__(self) -> None:
        self._shown, self._shown_s = "", 0.0

    def update(self, maps: int, reduces: int, now_s: float) -> None:
        """Take the two percentages."""
        line, milestone = f"map {maps}% reduce {reduces}%", maps == 100 and reduces in (0, 100)
        if line != self._shown and (milestone or now_s - self._shown_s >= _INTERVAL_S):
            self._show(line, maps, reduces)
            self._shown, self._shown_s = line, now_s

    def end(self, outcome: str) -> None:
        """The log has lines of its own for this."""

    def _show(self, line: str, maps: int, reduces: int) -> None:
        job_log.info("mapreduce.Job", f" {line}")


class ProgressBar(ProgressLines):
    """One output of the cell, which is replaced. It needs no widgets, and is saved with it."""

    def __init__(self, name: str, job_id: str, url: str | None, *, has_reducers: bool) -> None:
        super().__init__()
        self._name, self._job_id, self._url = name, job_id, url
        self._percent, self._full = 0, 200 if has_reducers else 100
        self._output: Any = None

    def end(self, outcome: str) -> None:
        self._draw(outcome)

    def _show(self, line: str, maps: int, reduces: int) -> None:
        self._percent = 100 * (maps + reduces) // self._full
        self._draw(line)

    def _draw(self, words: str) -> None:
        from IPython.display import display

        job = f'<a href="{escape(self._url)}">{self._job_id}</a>' if self._url else self._job_id
        bar = f'<progress max="100" value="{self._percent}"></progress>'
        forms = {
            "text/html": f"{bar} <b>{escape(self._name)}</b> ({job}): {escape(words)}",
            "text/plain": f"{self._name} ({self._job_id}): {words}",
        }
        if self._output:
            self._output.update(forms, raw=True)
        else:
            self._output = display(forms, raw=True, display_id=True)
