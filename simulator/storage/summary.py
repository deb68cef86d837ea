"""An outcome in words, for the terminal and for a page."""

from minidoop.host.units import counted, duration_text, size_text
from simulator.storage.scenario import Outcome


def summary(outcome: Outcome) -> dict[str, str]:
    """Return rows of text by their labels."""
    scenario, expected = outcome.scenario, outcome.expected_blocks_lost
    lost = f"{outcome.blocks_lost:,}"
    if expected is not None:
        lost += f" (expected: {expected:,.{2 if expected < 100 else 0}f})"
    healing = f"{duration_text(outcome.seconds_to_heal)}, of which "
    healing += f"{outcome.seconds_to_detect:g} s to notice the failure"
    if short := outcome.blocks_under_replicated:
        healing += f"; {short:,} blocks stay short of replicas, for want of nodes"
    cluster = "datanodes {datanodes:,}, racks {racks:,}, replication {replication}"
    failed = f"datanodes {len(outcome.failed_nodes):,}, racks {scenario.fail_racks:,}"
    rows = {
        "Cluster": cluster.format_map(vars(scenario)),
        "Stored": f"{counted(scenario.blocks, 'block')} of {size_text(scenario.block_size)}",
        "Failed": f"{failed}, replicas {outcome.replicas_lost:,}",
        "Blocks lost": lost,
        "Time to heal": healing,
        "Copied": f"{outcome.blocks_copied:,} blocks, {size_text(outcome.bytes_copied)}",
        "Across racks": size_text(outcome.bytes_across_racks),
    }
    for when, balance in (("before", outcome.balance_before), ("after", outcome.balance_after)):
        spread = "{min:,} to {max:,} replicas a node, mean {mean:,.1f}, deviation {stdev:,.1f}"
        rows[f"Balance {when}"] = spread.format_map(vars(balance))
    return rows
