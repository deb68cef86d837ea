"""Versions of stored formats, and the steps that lead from each to the next."""

import errno
from typing import Generic, TypeVar

Step = TypeVar("Step")


class Format(Generic[Step]):
    """The first step makes version 2 from version 1, and so on: adding one raises the version."""

    def __init__(self, *steps: Step) -> None:
        self.steps = steps
        self.version = len(steps) + 1

    def check(self, path: str, found: object) -> int:
        """Return the version `found` in `path`, if this release can read it or upgrade it."""
        if not (isinstance(found, int) and 1 <= found <= self.version):
            raise OSError(
                errno.ENOTSUP,
                f"{path} has format version {found}, but the newest that this release reads is "
                f"{self.version}. It was left untouched; use the release that wrote it.",
            )
        return found

    def steps_after(self, version: int) -> list[tuple[int, Step]]:
        """Return the steps that `version` lacks, each after the version that it makes."""
        return list(enumerate(self.steps[version - 1 :], version + 1))
