"""Record one run of a job, simulate it with other settings, then run those and compare."""

import json
import shutil
import statistics
import subprocess
from typing import NamedTuple

import inputs
from harness import HERE, Bench, Minidoop

REPLAY_TARGET = 0.03


class Case(NamedTuple):
    slots: int = 2
    splits: int = 8
    reducers: int = 2


RECORDED = Case()
CASES = [
    RECORDED,
    Case(slots=1),
    Case(slots=4),
    Case(splits=4),
    Case(splits=16),
    Case(reducers=1),
    Case(reducers=4),
    Case(slots=3, splits=12, reducers=3),
]


def settings(case, data):
    split_size = -(-data.stat().st_size // case.splits)
    return [
        f"-Dmapreduce.local.map.tasks.maximum={case.slots}",
        f"-Dmapreduce.input.fileinputformat.split.minsize={split_size}",
        f"-Dmapreduce.input.fileinputformat.split.maxsize={split_size}",
        f"-Dmapreduce.job.reduces={case.reducers}",
    ]


def run(job, case, data):
    """Return the job's seconds and its id, from its history."""
    output, script = bench.directory / "out", HERE / "jobs" / "predicted.py"
    shutil.rmtree(output, ignore_errors=True)
    system.run("hadoop", "jar", script, *settings(case, data), job, data.as_uri(), output.as_uri())
    history = json.loads(max(bench.directory.glob("minidoop/history/*/job.json")).read_text())
    assert (history["maps"], history["reduces"]) == (case.splits, case.reducers)
    return (history["finished_ms"] - history["started_ms"]) / 1000, history["id"]


def predict(job_id, options):
    command = ["minidoop", "simulate", "job", job_id, *options, "--json"]
    return json.loads(subprocess.check_output(command, env=system.env))["seconds"]


def compare(job, data, rounds, summarize, target):
    """The cases take turns, and each is judged by its median run."""
    turns = [[run(job, case, data) for case in CASES] for _ in range(rounds)]
    runs = dict(zip(CASES, map(statistics.median_low, zip(*turns, strict=True)), strict=True))
    errors = {}
    for case, (real_s, _) in runs.items():
        simulated_s = predict(runs[RECORDED][1], settings(case, data) if case != RECORDED else [])
        errors[case] = abs(error := simulated_s / real_s - 1)
        name = f"{job}, replayed" if case == RECORDED else job
        cells = [name, *map(str, case), f"{real_s:.2f} s", f"{simulated_s:.2f} s", f"{error:+.1%}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    replay = verdict(errors.pop(RECORDED), REPLAY_TARGET)
    others = verdict(summarize(errors.values()), target)
    return f"{job}: replay {replay}; {summarize.__name__} error of the predictions {others}"


def verdict(error, target):
    return f"{error:.1%} (within {target:.0%}: {'met' if error <= target else 'MISSED'})"


HEADINGS = ("Job", "Slots", "Splits", "Reducers", "Real", "Simulated", "Error")
with Bench(__doc__, HEADINGS) as bench:
    system, rounds = Minidoop(bench.directory), max(3, bench.options.runs)
    verdicts = []
    if bench.wants("Sleep"):
        numbers = bench.directory / "numbers"
        numbers.write_text("".join(f"{number:07}\n" for number in range(240)))
        verdicts.append(compare("Sleep", numbers, bench.options.runs, max, 0.05))
    for job, generator, mebibytes in (
        ("Word count", inputs.text, 48),
        ("Sort", inputs.records, 384),
    ):
        if bench.wants(job):
            data = bench.input(generator, mebibytes)
            verdicts.append(compare(job, data, rounds, statistics.median, 0.15))
    print("", *verdicts, sep="\n")
