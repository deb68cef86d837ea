"""The bounds on the options that both simulators have."""

MAX_DATANODES = 10_000
MAX_REPLICATION = 16
MAX_BYTES = 1 << 40
"""Of a block, or of what a link carries in a second."""


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def require(scenario: object, option: str, low: float, high: float, why: str = "") -> None:
    """`why` explains a bound that follows from another option."""
    value = getattr(scenario, option)
    if value is not None and not low <= value <= high:
        expected = low if low == high else f"{low} to {high}"
        raise ValueError(f"Bad {flag(option)} {value}: expected {expected}{why and f', {why}'}")


def most_nodes_in(some_racks: int, datanodes: int, racks: int) -> int:
    per_rack, larger_racks = divmod(datanodes, racks)
    return some_racks * per_rack + min(some_racks, larger_racks)
