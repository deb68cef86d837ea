"""What a job's simulation answers. Times are seconds from the job's start."""

from dataclasses import dataclass
from enum import StrEnum

from mapreduce.history import Kind, Locality, State
from simulator.jobs.scenario import JobScenario


class Limit(StrEnum):
    """What a job can be waiting for."""

    SLOTS = "slots"
    TASK_SPEED = "task speed"
    START_UP = "start-up"
    CORES = "cores"
    DISKS = "disks"
    NODE_LINKS = "node links"
    RACK_LINKS = "rack links"
    ROOT_LINK = "the root link"
    STRAGGLER = "a straggler"
    SKEW = "skew"
    FAILURES = "failures"


@dataclass(frozen=True, slots=True)
class SimulatedAttempt:
    kind: Kind
    task: int
    node: str
    rack: str
    slot: int
    """Its number on the node, from 0."""
    start_s: float
    end_s: float
    state: State
    """A map whose output was lost is `KILLED`, like an attempt that its twin beat."""
    locality: Locality
    speculative: bool


@dataclass(frozen=True)
class Rates:
    """Bytes a second in the whole cluster, in the interval that ends at `seconds`."""

    seconds: float
    input: float
    shuffle: float
    output: float


@dataclass(frozen=True, kw_only=True)
class JobOutcome:
    scenario: JobScenario
    seconds: float
    maps: int
    reduces: int
    data_local_maps: int
    """Like Hadoop's counters, this and the next two count every attempt."""
    rack_local_maps: int
    other_maps: int
    speculative_attempts: int
    rerun_maps: int
    """Maps that had finished, and ran again because their output was lost."""
    maps_without_input: int
    """Every replica of their split was on a failed node, so a real job would fail."""
    shuffle_bytes: int
    bytes_across_racks: int
    slow_nodes: list[str]
    failed_nodes: list[str]
    phases: dict[str, float]
    """The seconds of start-up, maps, reduces and commit, in that order. They add up to the job."""
    limits: dict[Limit, float]
    """The seconds spent waiting for each thing, the most first. They add up to the job too."""
    limit: Limit
    """The first of `limits`."""
    explanation: str
    """A sentence or two about `limit`, with this run's figures."""
    rates: list[Rates]
    """At even intervals."""
    attempts: list[SimulatedAttempt]
    """In the order in which they started."""


@dataclass(frozen=True)
class Sweep:
    option: str
    values: list[str]
    """As they were given, such as `64m`. Those of a `-D` setting need not be numbers."""
    outcomes: list[JobOutcome]
