"""When changes are refused."""

from minidoop.config import Configuration
from namenode.blocks.events import EventLog, Kind


class SafeMode:
    """On at the start, until enough blocks are reported, and whenever an operator says so."""

    def __init__(self, conf: Configuration, total_blocks: int, events: EventLog) -> None:
        self._threshold = conf.get_float("dfs.namenode.safemode.threshold-pct")
        self._extension_s = conf.get_seconds("dfs.namenode.safemode.extension", unit="ms")
        self._events = events
        self._total = total_blocks
        self._reported = 0
        self._reached_s: float | None = None
        self.starting = True
        self.manual = False

    @property
    def is_on(self) -> bool:
        return self.starting or self.manual

    @property
    def reason(self) -> str:
        if self.manual:
            return 'It was turned on manually. Use "hdfs dfsadmin -safemode leave" to turn it off.'
        if self.starting:
            return (
                f"Datanodes have reported {self._reported} of {self._total} blocks; it ends by "
                f'itself at {self._threshold:.1%}, or with "hdfs dfsadmin -safemode leave".'
            )
        return ""

    def update(self, reported_blocks: int, everyone_reported: bool, now_s: float) -> None:
        self._reported = reported_blocks
        has_enough = reported_blocks >= self._threshold * self._total and self._threshold <= 1
        if has_enough and self._reached_s is None:
            self._reached_s = now_s
        is_extended = self._reached_s is None or now_s < self._reached_s + self._extension_s
        # Once every known node has reported, waiting can turn up nothing more.
        if (everyone_reported and self._threshold <= 1) or not is_extended:
            self._change(starting=False, manual=self.manual)

    def enter(self) -> None:
        self._change(starting=self.starting, manual=True)

    def leave(self) -> None:
        self._change(starting=False, manual=False)

    def _change(self, *, starting: bool, manual: bool) -> None:
        was_on, self.starting, self.manual = self.is_on, starting, manual
        if self.is_on != was_on:
            self._events.add(Kind.SAFE_MODE_LEFT if was_on else Kind.SAFE_MODE_ENTERED)
