"""Which bytes of CSV text are inside quotes, by the rules of Python's `csv` module.

Only runs of quotes matter. An even run changes nothing. An odd run that follows a delimiter or a
line end opens a quoted field, or closes the one that is open. After any other odd run no field is
open, whatever came before: the run either closed one, or is text, as in `5" nail`.
"""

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


class Quotes:
    """The runs of quotes in text that starts outside them."""

    def __init__(self, text: bytes, dialect: Dialect) -> None:
        self._dialect, self._data = dialect, np.frombuffer(text, np.uint8)
        quotes = np.zeros(0, np.int64)
        if dialect.quote and dialect.quote in text:
            quotes = np.flatnonzero(self._data == dialect.quote[0])
        firsts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
        sizes = np.diff(firsts, append=len(quotes))
        self._starts = quotes[firsts]
        self._stops = self._starts + sizes
        self._may_open = self._starts_field(self._starts)
        is_odd = (sizes & 1).astype(bool)
        self._settles = is_odd & ~self._may_open
        odd_runs = np.cumsum(is_odd, dtype=np.int32)
        since_settled = odd_runs - np.maximum.accumulate(odd_runs * self._settles)
        self._is_open = np.append(False, (since_settled & 1).astype(bool))
        """Before the first run, and after each."""

    def _starts_field(self, places: Numbers) -> Numbers:
        before = self._data[places - 1]
        starts: Numbers = self._dialect.ends_field(before) | (places == 0)
        if self._dialect.is_spaced:
            after_delimiter = self._data[np.maximum(places - 2, 0)] == self._dialect.delimiter[0]
            starts |= (before == _SPACE) & after_delimiter
        return starts

    @property
    def ends_open(self) -> bool:
        return bool(self._is_open[-1])

    @property
    def is_settled(self) -> bool:
        """Whether `ends_open` would be the same if the text started inside quotes."""
        return bool(self._settles.any())

    def are_outside(self, places: Numbers) -> Numbers | slice:
        """Return an index of those `places` that are outside quotes."""
        if not len(self._starts):
            return slice(None)
        return ~self._is_open[np.searchsorted(self._starts, places)]

    def delimiters(self) -> Numbers:
        """Return where the delimiters between fields lie."""
        places = np.flatnonzero(self._data == self._dialect.delimiter[0])
        return places[self.are_outside(places)]

    def faults(self) -> Numbers:
        """Return where a quote closes a field but more text follows."""
        closes = (self._is_open[:-1] | self._may_open) & ~self._is_open[1:]
        stops = self._stops[closes & (self._stops < len(self._data))]
        followed: Numbers = stops[~self._dialect.ends_field(self._data[stops])]
        return followed - 1
