"""What DBInputFormat asks of a database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Selection:
    """Which rows are wanted."""

    table: str | None = None
    query: str | None = None
    columns: Sequence[str] = ()
    where: str | None = None
    order_by: Sequence[str] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
