"""The options of a job's simulation, and how they change the job that it starts from."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

from mapreduce.history import find_job, open_histories
from mapreduce.splits import MAX_SIZE, MIN_SIZE
from minidoop.config import Configuration
from minidoop.config.configuration import parse_seconds, parse_size
from simulator.bounds import MAX_BYTES, flag
from simulator.jobs.paper import SCENARIOS
from simulator.jobs.recorded import recorded_scenario
from simulator.jobs.scenario import JobScenario
from simulator.jobs.workload import output_ratios


class Unit(NamedTuple):
    name: str
    example: str
    parse: Callable[[str], float]
    type: type


COUNT = Unit("N", "a whole number", int, Integral)
SIZE = Unit("BYTES", "a size such as 64m or 1t", parse_size, Integral)
RATE = Unit("BYTES", "bytes a second, such as 20m", parse_size, Real)
RATIO = Unit("X", "a number", float, Real)
SECONDS = Unit("SECONDS", "a time such as 1.5 or 3m", parse_seconds, Real)

OPTIONS = {
    "datanodes": (COUNT, "nodes in the cluster"),
    "racks": (COUNT, "racks, among which the nodes are dealt"),
    "slots": (COUNT, "tasks that each node runs at once"),
    "cores": (COUNT, "cores that a node's tasks share"),
    "disk_bandwidth": (RATE, "bytes a second that each node's disks read and write in all"),
    "node_bandwidth": (RATE, "bytes a second to, and from, each node"),
    "rack_bandwidth": (RATE, "bytes a second to, and from, each rack"),
    "root_bandwidth": (RATE, "bytes a second between all the racks"),
    "block_size": (SIZE, "bytes in a block, and so in a split"),
    "replication": (COUNT, "replicas of each block of input and output"),
    "input_size": (SIZE, "bytes of input"),
    "reducers": (COUNT, "reduce tasks; with 0, the maps write the output"),
    "map_rate": (RATE, "bytes of input that one map works through in a second"),
    "reduce_rate": (RATE, "the same for one reducer, once it has fetched them"),
    "map_output_ratio": (RATIO, "bytes that a map puts out for each that it reads"),
    "reduce_output_ratio": (RATIO, "the same for a reducer"),
    "skew": (RATIO, "one reducer gets this many times the mean"),
    "task_startup": (SECONDS, "before each task begins to work"),
    "worker_startup": (SECONDS, "more for the first task in each slot"),
    "job_startup": (SECONDS, "before the first task"),
    "job_commit": (SECONDS, "after the last"),
    "slow_nodes": (COUNT, "nodes whose tasks are slow"),
    "slow_factor": (RATIO, "how many times as long they take"),
    "fail_nodes": (COUNT, "nodes that die, with their tasks and their map output"),
    "fail_racks": (COUNT, "whole racks that do"),
    "fail_at": (SECONDS, "when, if not once half of the maps have finished"),
    "restart_after": (SECONDS, "only their workers die, and come back after this long"),
    "seed": (COUNT, "the same seed gives the same result"),
}

_OPTION_OF_SETTING = {
    "dfs.blocksize": "block_size",
    "dfs.replication": "replication",
    "mapreduce.job.reduces": "reducers",
    "mapreduce.local.map.tasks.maximum": "slots",
    "minidoop.datanode.slots": "slots",
}
_OTHER_SETTINGS = (
    "mapreduce.map.speculative",
    "mapreduce.reduce.speculative",
    MIN_SIZE,
    MAX_SIZE,
)
_MOST_RECORDED_SPLITS = 50_000
"""A sample's small splits are kept for a larger input, unless they would be more than this."""


def modelled_as(setting: str) -> str | None:
    """Return the option that a setting stands for, or else its current name if it is modelled."""
    (name,) = Configuration({setting: ""})
    return name if name in _OTHER_SETTINGS else _OPTION_OF_SETTING.get(name)


def starting_point(job: str | None) -> JobScenario:
    """Return the scenario of a recorded job's id, of a ready-made name, or of the defaults."""
    if job is None:
        return JobScenario()
    if job in SCENARIOS:
        return SCENARIOS[job]
    if not job.startswith("job_"):
        raise ValueError(f"Bad job {job!r}: expected a job's id, or one of {', '.join(SCENARIOS)}")
    if not (recorded := find_job(job, open_histories(Configuration.load()))):
        raise FileNotFoundError(f"Could not find job {job}; `mapred job -list all` names the jobs")
    return recorded_scenario(recorded.read())


def with_options(
    base: JobScenario, options: Mapping[str, object], settings: Mapping[str, object]
) -> JobScenario:
    conf = Configuration(settings)
    as_options = {
        _OPTION_OF_SETTING[key]: conf.pop(key) for key in [*conf] if key in _OPTION_OF_SETTING
    }
    given = {name: _parsed(name, value) for name, value in {**as_options, **options}.items()}
    is_same_job = not conf and set(given) <= {"seed"}
    scenario = replace(
        base,
        **_implied(base, given, conf) | given,
        settings=base.settings | dict(conf),
        fitted=tuple(name for name in base.fitted if name not in given),
        reference_s=base.reference_s if is_same_job else None,
    )
    ratios: dict[str, Any] = output_ratios(scenario)
    return replace(scenario, **ratios | given)


def _parsed(name: str, value: object) -> Any:
    if name not in OPTIONS:
        raise ValueError(f"No option {flag(name)}: expected one of {', '.join(map(flag, OPTIONS))}")
    unit, _ = OPTIONS[name]
    try:
        return unit.parse(value.strip()) if isinstance(value, str) else _number(value, unit)
    except ValueError:
        raise ValueError(f"Bad {flag(name)} {value!r}: expected {unit.example}") from None


def _number(value: Any, unit: Unit) -> float:
    if not issubclass(type(value), unit.type):
        raise ValueError(value)
    return int(value) if isinstance(value, Integral) else float(value)


def _implied(base: JobScenario, given: Mapping[str, Any], conf: Configuration) -> dict[str, Any]:
    """Return what must change with the given options, unless it is given too."""
    implied: dict[str, Any] = {}
    is_recorded, usual = bool(base.profile.files), JobScenario()
    if nodes := given.get("datanodes"):
        if is_recorded:  # this is another cluster, of machines like the one that ran the job
            names = ("disk_bandwidth", "node_bandwidth", "rack_bandwidth", "slow_nodes")
            implied = {name: getattr(usual, name) for name in names} | {"one_machine": False}
        replication = usual.replication if is_recorded else base.replication
        implied |= {"racks": min(base.racks, nodes), "replication": min(replication, nodes)}
    if is_recorded and conf.is_set(MAX_SIZE):  # the record does not say how large a block was
        implied["block_size"] = min(conf.get_size(MAX_SIZE, minimum=1), MAX_BYTES)
    elif is_recorded and given.get("input_size", 0) > _MOST_RECORDED_SPLITS * base.block_size:
        implied["block_size"] = max(base.block_size, usual.block_size)
    return implied
