"""Turns a finished simulation into its outcome."""

import gc
from collections import Counter
from collections.abc import Callable

from mapreduce.history import Kind
from mapreduce.scheduling.tasks import Attempt
from minidoop.host.units import counted, duration_text, size_text
from simulator.jobs.outcome import JobOutcome, Limit, SimulatedAttempt
from simulator.jobs.scenario import JobScenario
from simulator.jobs.simulation import Simulation


def simulate(scenario: JobScenario) -> JobOutcome:
    was_collecting = gc.isenabled()
    gc.disable()  # the attempts are many objects, none of them garbage
    try:
        simulation = Simulation(scenario)
        simulation.run()
        return _outcome(simulation)
    finally:
        if was_collecting:
            gc.enable()


def _outcome(simulation: Simulation) -> JobOutcome:
    scenario = simulation.scenario
    accounts, tasks = simulation.accounts, simulation.tasks
    attempts = [*map(_attempt, simulation.scheduler.attempts.values())]
    localities = Counter(attempt.locality for attempt in attempts)
    limits = accounts.limits()
    limit = next(iter(limits))
    return JobOutcome(
        scenario=scenario,
        seconds=simulation.clock.now_s,
        maps=len(tasks["map"]),
        reduces=len(tasks["reduce"]),
        data_local_maps=localities["data-local"],
        rack_local_maps=localities["rack-local"],
        other_maps=localities["other"],
        speculative_attempts=sum(attempt.speculative for attempt in attempts),
        rerun_maps=len(simulation.redone),
        maps_without_input=len(simulation.without_input),
        shuffle_bytes=round(sum(task.work.input_bytes for task in tasks["reduce"])),
        bytes_across_racks=round(accounts.moved.across_racks),
        slow_nodes=[str(node) for node in simulation.hardware.nodes if node in simulation.slow],
        failed_nodes=list(map(str, simulation.failed)),
        phases=_phases(attempts, scenario),
        limits=limits,
        limit=limit,
        explanation=_explain(limit, simulation),
        rates=accounts.rates(),
        attempts=attempts,
    )


def _attempt(attempt: Attempt) -> SimulatedAttempt:
    assert attempt.finished_s is not None
    node, _, number = attempt.slot.name.partition("/")
    return SimulatedAttempt(
        kind=attempt.task.kind,
        task=attempt.task.index,
        node=node,
        rack=attempt.slot.rack,
        slot=int(number),
        start_s=attempt.started_s,
        end_s=attempt.finished_s,
        state=attempt.state,
        locality=attempt.locality,
        speculative=attempt.speculative,
    )


def _phases(attempts: list[SimulatedAttempt], scenario: JobScenario) -> dict[str, float]:
    end_s = max(attempt.end_s for attempt in attempts)
    reducing_s = next((each.start_s for each in attempts if each.kind == "reduce"), end_s)
    return {
        "start-up": scenario.job_startup,
        "maps": reducing_s - scenario.job_startup,
        "reduces": end_s - reducing_s,
        "commit": scenario.job_commit,
    }


def _explain(limit: Limit, simulation: Simulation) -> str:
    scenario = simulation.scenario
    slots = scenario.datanodes * scenario.slots
    crossed = size_text(simulation.accounts.moved.across_racks)
    match limit:
        case Limit.SLOTS:
            left = slots - len(simulation.failed) * scenario.slots
            return (
                f"{_phases_of(simulation, lambda tasks: tasks > left)} take turns in "
                f"{counted(slots, 'slot')}{f', of which {slots - left:,} fail' * (left < slots)}. "
                "More slots or more nodes would help."
            )
        case Limit.TASK_SPEED:
            return (
                f"With {_phases_of(simulation, lambda tasks: tasks <= slots)} for "
                f"{counted(slots, 'slot')}, the job mostly waits for one wave of tasks. "
                "Faster tasks would help, and so would smaller ones while slots are idle."
            )
        case Limit.START_UP:
            costs_s = {
                "the job": scenario.job_startup + scenario.job_commit,
                "each worker": scenario.worker_startup,
                "each task": scenario.task_startup,
            }
            costs = ", ".join(f"{duration_text(s)} for {who}" for who, s in costs_s.items() if s)
            return f"The tasks' work is short beside the fixed costs: {costs}."
        case Limit.CORES:
            whose = "the machine's" if scenario.one_machine else "each node's"
            cores = counted(scenario.cores or 0, "core")
            return f"The tasks keep {whose} {cores} busy, so more slots would not help."
        case Limit.DISKS:
            return f"Tasks wait for disks that pass {_rate(scenario.disk_bandwidth)} on each node."
        case Limit.NODE_LINKS:
            return f"Tasks wait for the nodes' links of {_rate(scenario.node_bandwidth)}."
        case Limit.RACK_LINKS:
            return f"{crossed} cross between racks, on links of {_rate(scenario.rack_bandwidth)}."
        case Limit.ROOT_LINK:
            return (
                f"{crossed} cross between racks, through {_rate(scenario.root_bandwidth)} in all."
            )
        case Limit.STRAGGLER:
            return _explain_straggler(simulation)
        case Limit.SKEW:
            return _explain_skew(simulation)
        case Limit.FAILURES:
            return (
                f"The loss of {counted(len(simulation.failed), 'node')} ends attempts in mid-run, "
                f"and takes the output of {counted(len(simulation.redone), 'finished map')}."
            )


def _phases_of(simulation: Simulation, is_to_blame: Callable[[int], bool]) -> str:
    """Name the maps, the reducers or both, choosing by their numbers."""
    counts = {"map": len(simulation.tasks["map"]), "reducer": len(simulation.tasks["reduce"])}
    return " and ".join(counted(n, name) for name, n in counts.items() if n and is_to_blame(n))


def _explain_straggler(simulation: Simulation) -> str:
    attempts = simulation.scheduler.attempts.values()
    stragglers = [_attempt(each) for each in attempts if simulation.straggles(each)]
    worst = max(stragglers, key=lambda each: each.end_s - each.start_s)
    backups = counted(sum(each.speculative for each in attempts), "backup attempt")
    return (
        f"Slots stand idle while {worst.kind} {worst.task} runs on {worst.node} for "
        f"{duration_text(worst.end_s - worst.start_s)}. The job starts {backups}."
    )


def _explain_skew(simulation: Simulation) -> str:
    longest_s: dict[Kind, float] = {
        kind: max(task.work.seconds for task in simulation.tasks[kind])
        for kind in simulation.mean_s
    }
    kind = max(longest_s, key=lambda kind: longest_s[kind] - simulation.mean_s[kind])
    return (
        f"One {kind} task has {longest_s[kind] / simulation.mean_s[kind]:,.1f} times the mean "
        "work, and slots stand idle while it runs. More nodes would not shorten it."
    )


def _rate(bandwidth: float | None) -> str:
    return f"{size_text(bandwidth or 0)}/s"
