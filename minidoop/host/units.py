"""Sizes, durations and counts as our own pages and reports write them."""


def size_text(size: float) -> str:
    """Return `900 B` or `1.5 GiB`."""
    power = min(6, max(0, int(size).bit_length() - 1) // 10)
    return f"{size / 1024**power:.1f} {' KMGTPE'[power]}iB" if power else f"{size:.0f} B"


def duration_text(seconds: float) -> str:
    """Return `40 ms`, `2.5 s`, `3 min 20 s` or `1 h 5 min`."""
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{seconds:.1f} s"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
