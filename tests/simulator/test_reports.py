import re
from dataclasses import replace
from itertools import pairwise

import pytest

from simulator import reports, simulate_job, sweep_job
from simulator.reports import charts
from simulator.reports.timeline import timeline

SMALL = {"datanodes": 4, "input_size": "2g", "reducers": 4}


@pytest.fixture(scope="module")
def troubled():
    return simulate_job(datanodes=200, input_size="100g", slow_nodes=2, fail_nodes=2, fail_at=10)


def area_under(points):
    return sum((x1 - x0) * y for (x0, y), (x1, _) in pairwise(points))


def test_a_page_needs_nothing_else_and_keeps_names_as_text(troubled):
    named = replace(troubled, scenario=replace(troubled.scenario, name="<script>alert(1)"))
    page = reports.job_page(named)
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"<script|src=|href=|url\(", page)
    assert all(f">{title}<" in page for title in ("Running tasks", "Input", "Shuffle", "Output"))


def test_a_timeline_of_many_nodes_keeps_those_that_explain_the_time(troubled):
    lanes = {lane.node: lane for lane in timeline(troubled, max_bars=10_000)}
    last = max(troubled.attempts, key=lambda attempt: attempt.end_s)
    assert len(lanes) == 32 and last.node in lanes
    assert all("slow" in lanes[node].note for node in troubled.slow_nodes)
    assert all("fails" in lanes[node].note for node in troubled.failed_nodes)
    others = [int(node[2:]) for node, lane in lanes.items() if not lane.note]
    assert max(b - a for a, b in pairwise([0, *others, 200])) < 12


def test_attempts_too_short_to_see_share_a_bar():
    outcome = simulate_job(datanodes=1, slots=1, replication=1, input_size="2g", block_size="1m")
    (lane,) = timeline(outcome, max_bars=10_000)
    assert sum(len(bar.attempts) for bar in lane.bars) == len(outcome.attempts) > 2000
    assert len(lane.bars) < 800


def test_the_area_under_a_rate_is_the_bytes_that_moved():
    outcome = simulate_job(**SMALL)
    shuffle = next(chart for chart in charts.rates(outcome) if chart.title == "Shuffle")
    peak = max(each.shuffle for each in outcome.rates)
    scale = peak / max(y for _, y in shuffle.curves["shuffle"])
    moved = area_under(shuffle.curves["shuffle"]) * scale * outcome.seconds
    assert moved == pytest.approx(outcome.shuffle_bytes, rel=0.02)


@pytest.mark.parametrize(
    "seconds, labels",
    [
        (0, ["0 s"]),
        (0.35, ["0 s", "0.1 s", "0.2 s", "0.3 s"]),
        (900, ["0 min", "5 min", "10 min", "15 min"]),
        (20_000, ["0 h", "2 h", "4 h"]),
    ],
)
def test_an_axis_has_round_times(seconds, labels):
    assert [tick.label for tick in charts.time_ticks(seconds)] == labels


def test_a_sweep_has_its_curve_and_opens_the_fastest_run():
    page = reports.sweep_page(sweep_job("slots", [1, 4], **SMALL))
    assert page.count('class="point"') == page.count("<details") == 2
    assert re.search(r"<details open>\s*<summary>slots = 4, the fastest", page)


@pytest.mark.parametrize("options", [{"reducers": 0}, {"input_size": 1}, {"map_output_ratio": 0}])
def test_a_job_that_lacks_a_phase_has_a_page(options):
    assert "Attempts by node" in reports.job_page(simulate_job(**SMALL | options))
