"""Which bytes of CSV text are inside quotes, by the rules of Python's `csv` module.

Only runs of quotes matter. An even run changes nothing. An odd run that follows a delimiter or a
line end opens a quoted field, or closes the one that is open. After any other odd run no field is
open, whatever came before: the run either closed one, or is text, as in `5" nail`.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mapreduce.records.arrays import Numbers

_LF, _CR, _SPACE = b"\n\r "


class Dialect(NamedTuple):
    delimiter: bytes
    """One byte, perhaps followed by a space that a file may have after it."""
    quote: bytes
    """One byte, or none if no field is quoted."""
    max_row_bytes: int

    @property
    def is_spaced(self) -> bool:
        return len(self.delimiter) > 1

    def ends_field(self, data: Numbers) -> Numbers:
        ends: Numbers = (data == self.delimiter[0]) | (data == _LF) | (data == _CR)
        return ends


class _Runs(NamedTuple):
    starts: Numbers
    stops: Numbers
    may_open: Numbers
    """Whether each stands at the start of a field, if none is open."""
    is_open: Numbers
    """Before the first run, and after each."""
    is_settled: bool


class Quotes:
    """The quotes in text that starts outside them."""

    def __init__(self, text: bytes, dialect: Dialect) -> None:
        self._dialect, self._data = dialect, np.frombuffer(text, np.uint8)
        self._places = np.zeros(0, np.int64)
        if dialect.quote and dialect.quote in text:
            self._places = np.flatnonzero(self._data == dialect.quote[0])

    @cached_property
    def _alternate(self) -> bool:
        """Whether they open and close fields in turn, as in most files. Then counting will do."""
        if not len(self._places):
            return True
        # Beyond either end of the text, a quote is its own neighbour.
        before = self._data.take(self._places[::2] - 1, mode="clip")
        after = self._data.take(self._places[1::2] + 1, mode="clip")
        neighbours = np.append(before, after)
        return bool(
            (self._dialect.ends_field(neighbours) | (neighbours == self._dialect.quote[0])).all()
        )

    @cached_property
    def _runs(self) -> _Runs:
        firsts = np.flatnonzero(np.diff(self._places, prepend=-2) > 1)
        starts, sizes = self._places[firsts], np.diff(firsts, append=len(self._places))
        may_open, is_odd = self._starts_field(starts), (sizes & 1).astype(bool)
        settles, odd_runs = is_odd & ~may_open, np.cumsum(is_odd, dtype=np.int32)
        since_settled = odd_runs - np.maximum.accumulate(odd_runs * settles)
        is_open = np.append(False, (since_settled & 1).astype(bool))
        return _Runs(starts, starts + sizes, may_open, is_open, bool(settles.any()))

    def _starts_field(self, places: Numbers) -> Numbers:
        before = self._data[places - 1]
        starts: Numbers = self._dialect.ends_field(before) | (places == 0)
        if self._dialect.is_spaced:
            after_delimiter = self._data.take(places - 2, mode="clip") == self._dialect.delimiter[0]
            starts |= (before == _SPACE) & after_delimiter
        return starts

    @property
    def ends_open(self) -> bool:
        return bool(len(self._places) % 2 if self._alternate else self._runs.is_open[-1])

    @property
    def is_settled(self) -> bool:
        """Whether `ends_open` would be the same if the text started inside quotes."""
        return self._runs.is_settled

    def are_outside(self, places: Numbers) -> Numbers | slice:
        """Return an index of those `places` that are outside quotes."""
        if not len(self._places):
            return slice(None)
        outside: Numbers
        if self._alternate:
            outside = self._places.searchsorted(places) & 1 == 0
        else:
            outside = ~self._runs.is_open[self._runs.starts.searchsorted(places)]
        return outside

    def delimiters(self) -> Numbers:
        """Return where the delimiters between fields lie."""
        places = np.flatnonzero(self._data == self._dialect.delimiter[0])
        return places[self.are_outside(places)]

    def faults(self) -> Numbers:
        """Return where a quote closes a field but more text follows."""
        if self._alternate:
            return self._places[:0]
        _, stops, may_open, is_open, _ = self._runs
        stops = stops[(is_open[:-1] | may_open) & ~is_open[1:] & (stops < len(self._data))]
        followed: Numbers = stops[~self._dialect.ends_field(self._data[stops])]
        return followed - 1
