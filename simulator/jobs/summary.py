"""An outcome in words, for the terminal and for a page, and as JSON for scripts."""

from dataclasses import asdict, fields
from typing import Any

from minidoop.host.units import counted, duration_text, size_text
from simulator.bounds import flag
from simulator.jobs.options import OPTIONS, RATE, modelled_as
from simulator.jobs.outcome import JobOutcome, Sweep
from simulator.jobs.scenario import JobScenario

_SHORTEST_SAMPLE_S = 0.1
"""The time of a shorter task is largely what any task takes, whatever it reads."""


def summary(outcome: JobOutcome) -> dict[str, str]:
    """Return rows of text by their labels."""
    scenario = outcome.scenario
    maps = f"{counted(outcome.maps, 'map')} at {size_text(scenario.map_rate)}/s"
    reduces = f"{counted(outcome.reduces, 'reducer')} at {size_text(scenario.reduce_rate)}/s"
    phases = (f"{name} {duration_text(s)}" for name, s in outcome.phases.items() if s)
    fitted = ", ".join(_option(scenario, name) for name in scenario.fitted)
    rows = {
        "Job": f"{scenario.name}, " * bool(scenario.name)
        + f"{size_text(scenario.input_size)} of input",
        "Tasks": f"{maps}, {reduces}" if outcome.reduces else maps,
        "Cluster": _cluster(scenario),
        "Fitted": fitted and f"{fitted}, to match the published times",
        "Caution": _caution(scenario),
        "Not modelled": ", ".join(key for key in scenario.settings if not modelled_as(key)),
        "Slow": _slow(outcome),
        "Failed": _failed(outcome),
        "Data lost": _data_lost(outcome),
        "Time": duration_text(outcome.seconds) + _reference(outcome),
        "Phases": ", ".join(phases),
        "Locality": f"{outcome.data_local_maps:,} data-local, {outcome.rack_local_maps:,} "
        f"rack-local, {outcome.other_maps:,} other",
        "Backups": counted(outcome.speculative_attempts, "speculative attempt"),
        "Shuffled": size_text(outcome.shuffle_bytes),
        "Across racks": size_text(outcome.bytes_across_racks) if scenario.racks > 1 else "",
    }
    return {label: text for label, text in rows.items() if text}


def sweep_table(sweep: Sweep) -> tuple[list[str], list[list[str]]]:
    """Return the headings, and a row for each value."""
    first_s = sweep.outcomes[0].seconds
    rows = [
        [
            value,
            duration_text(outcome.seconds),
            f"{first_s / outcome.seconds:,.2f}",
            f"{outcome.maps:,}",
            f"{outcome.data_local_maps:,}",
            f"{outcome.speculative_attempts:,}",
            outcome.limit + ("; a real job would lose input" if outcome.maps_without_input else ""),
        ]
        for value, outcome in zip(sweep.values, sweep.outcomes, strict=True)
    ]
    return [sweep.option, "Time", "Speed-up", "Maps", "Data-local", "Backups", "Limited by"], rows


def as_json(outcome: JobOutcome) -> dict[str, Any]:
    """Leave out the attempts, and the measurements of each recorded task: they can be many."""
    result = {field.name: getattr(outcome, field.name) for field in fields(outcome)}
    del result["attempts"]
    scenario = {name: value for name, value in vars(outcome.scenario).items() if name != "profile"}
    return result | {"scenario": scenario, "rates": list(map(asdict, outcome.rates))}


def _cluster(scenario: JobScenario) -> str:
    text = f"{counted(scenario.datanodes, 'node')} in {counted(scenario.racks, 'rack')}, "
    text += f"{counted(scenario.slots, 'slot')} on each"
    if scenario.cores:
        text += (
            f", {counted(scenario.cores, 'core')} {'in all' if scenario.one_machine else 'each'}"
        )
    return f"{text}, replication {scenario.replication}"


def _option(scenario: JobScenario, name: str) -> str:
    value = getattr(scenario, name)
    return f"{flag(name)} {f'{size_text(value)}/s' if OPTIONS[name][0] is RATE else value}"


def _caution(scenario: JobScenario) -> str:
    profile = scenario.profile
    longest_s = max(work.seconds for work in profile.maps)
    if longest_s < _SHORTEST_SAMPLE_S and scenario.input_size > sum(profile.files):
        return "the recorded maps were too short to show their rate; record a larger input"
    return ""


def _slow(outcome: JobOutcome) -> str:
    nodes, factor = counted(len(outcome.slow_nodes), "node"), outcome.scenario.slow_factor
    return f"{nodes}, where tasks take {factor:g} times as long" if outcome.slow_nodes else ""


def _failed(outcome: JobOutcome) -> str:
    if outcome.failed_nodes:
        nodes = counted(len(outcome.failed_nodes), "node")
        return f"{nodes}; {counted(outcome.rerun_maps, 'finished map')} ran again"
    scenario = outcome.scenario
    if scenario.fail_nodes or scenario.fail_racks:
        return "no node, because the tasks finished first"
    is_timed = scenario.fail_at is not None or scenario.restart_after is not None
    return "no node, because --fail-nodes and --fail-racks are 0" if is_timed else ""


def _data_lost(outcome: JobOutcome) -> str:
    maps = counted(outcome.maps_without_input, "map")
    return f"the input of {maps}, so a real job would fail" if outcome.maps_without_input else ""


def _reference(outcome: JobOutcome) -> str:
    if not (reference_s := outcome.scenario.reference_s):
        return ""
    source = "recorded" if outcome.scenario.profile.files else "published"
    error = outcome.seconds / reference_s - 1
    return f", {error:+.1%} from the {source} {duration_text(reference_s)}"
