"""What a job's simulation is asked."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class JobScenario:
    name: str = ""
    """A recorded job's id, or a ready-made scenario's name."""
    datanodes: int = 100
    racks: int = 1
    slots: int = 2
    """On each node."""
    input_size: int = 100 << 30
    block_size: int = 128 << 20
    reducers: int = 100
    replication: int = 3
    slow_nodes: int = 0
    slow_factor: float = 10
    fail_nodes: int = 0
    fail_at: float = 0
    seed: int = 0
    settings: dict[str, str] = field(default_factory=dict)
    fitted: tuple[str, ...] = ()
    """The options whose values were chosen to match a published time."""
