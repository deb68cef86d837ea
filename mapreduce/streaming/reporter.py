"""A program's standard error: counters, status, and the rest for the task's log."""

import re
import sys

from mapreduce.context import Context

_TAIL_BYTES = 4096
_MAX_REPORT_BYTES = 1 << 16


class Reporter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._prefix = context.conf.get("stream.stderr.reporter.prefix", "reporter:").encode()
        self._report = re.compile(
            re.escape(self._prefix) + rb"(?:counter:\s*([^,]*),([^,]*),([-+]?\d{1,19})|status:(.*))"
        )
        self._unfinished = self._tail = b""

    def write(self, data: bytes) -> None:
        data = self._unfinished + data
        cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - cut > _MAX_REPORT_BYTES:
            cut = len(data)
        self._unfinished = data[cut:]
        self._take(data[:cut])

    def finish(self) -> str:
        """Return the last of what was logged, which is where a failure is explained."""
        self._take(self._unfinished)
        return self._tail.decode(errors="replace").rstrip()

    def _take(self, lines: bytes) -> None:
        if self._prefix in lines:
            lines = b"".join(
                [line for line in lines.splitlines(True) if not self._apply_report(line)]
            )
        sys.stderr.buffer.write(lines)
        sys.stderr.buffer.flush()
        self._tail += lines
        if len(self._tail) > _TAIL_BYTES:
            kept = self._tail[-_TAIL_BYTES:]
            self._tail = kept[kept.find(b"\n", 0, _TAIL_BYTES // 2) + 1 :]

    def _apply_report(self, line: bytes) -> bool:
        if not (match := self._report.fullmatch(line.rstrip())):
            return False
        group, name, amount, status = (part.decode(errors="replace") for part in match.groups(b""))
        if amount:
            self._context.increment(group, name, int(amount))
        else:
            self._context.set_status(status.strip())
        return True
