"""What a job raises."""

import sys
from functools import cache
from types import TracebackType


class JobError(Exception):
    """A job was refused or has failed. The message is complete and meant for the user."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the driver's frames."""
        return [f"{type(self).__name__}: {self}"]


class JobFailedError(JobError):
    """A job that had started did not finish."""


class JobKilledError(JobFailedError):
    pass


class RecordError(ValueError):
    """A record that cannot be read, shuffled or written."""


class MisuseError(RecordError):
    """A mistake in the job's code, for which no record is to blame or may be skipped."""


@cache
def print_uncaught_job_errors_plainly() -> None:
    """Have a script that ends in a `JobError` show its message, without the driver's frames."""
    usual = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, JobError):
            print(error, file=sys.stderr)
        else:
            usual(kind, error, trace)

    if usual is sys.__excepthook__:  # any other is the user's choice
        sys.excepthook = hook
