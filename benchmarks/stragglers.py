"""A job with one node ten times slower: on a real local cluster, and in the simulator.

To predict, the simulator is given only a run with no slow node, and chooses a node to slow down
itself. To replay, it is given the slow run. Each round stores the input afresh, and slows the next
node. Times are medians. Locality is the mean of the runs with speculation.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

from mapreduce import history
from minidoop import LocalCluster

JOB = Path(__file__).parent / "jobs/even_maps.py"
SETTINGS = {"minidoop.datanode.slots": 1, "minidoop.lease.soft-limit": "120s"}
NODES, RACKS, FACTOR = 4, 2, 10
MAPS, LINES, MAP_S = 8, 30, 1.5
CASES = {  # name: (what the maps do, the input's replication)
    "Sleeping maps": ("sleep", 3),
    "Sleeping maps, one replica": ("sleep", 1),
    "Computing maps": ("compute", 3),
}
LOCALITIES = {
    "data-local": "data_local_maps",
    "rack-local": "rack_local_maps",
    "other": "other_maps",
}


def store_input(cluster, replication):
    fs = cluster.connect(settings={"dfs.replication": replication})
    for number in range(MAPS):
        lines = "".join(f"{number} {line:02}\n" for line in range(LINES))
        fs.write_bytes(f"/in/{number}", lines.encode())


def speculation(is_on):
    return ["-D", f"mapreduce.map.speculative={str(is_on).lower()}"]


def run(cluster, work, options):
    """Return the job's id, its figures as the simulator names them, and its output."""
    command = ["hadoop", "jar", JOB, *options, work, str(MAP_S / LINES), "/in", "/out"]
    subprocess.run(command, env=cluster.env, check=True, capture_output=True)
    jobs = history.all_jobs(history.open_histories(cluster.conf))
    job = jobs[max(jobs)].read()
    localities = [attempt["locality"] for attempt in job["attempts"]]
    figures = {name: localities.count(locality) for locality, name in LOCALITIES.items()}
    figures["seconds"] = (job["finished_ms"] - job["started_ms"]) / 1000
    output = cluster.fs.read_bytes("/out/part-r-00000")
    cluster.fs.delete("/out", recursive=True)
    return job["id"], figures, output


def simulate(cluster, job_id, options):
    command = ["minidoop", "simulate", "job", job_id, *options, "--json"]
    return json.loads(subprocess.check_output(command, env=cluster.env))


def measure(work, replication, rounds):
    """Return the figures of each round, by their source and by whether the job speculated."""
    real, predicted, replayed = (defaultdict(list) for _ in range(3))
    for number in range(rounds):
        slow = ["--slow-nodes", "1", "--slow-factor", str(FACTOR), "--seed", str(number)]
        with LocalCluster(NODES, RACKS, SETTINGS) as cluster:
            store_input(cluster, replication)
            healthy_id, _, expected = run(cluster, work, [])
            cluster.slow(f"dn{number % NODES + 1}", FACTOR)
            for is_on in (False, True) if number % 2 else (True, False):
                options = speculation(is_on)
                job_id, figures, output = run(cluster, work, options)
                assert output == expected, "the slow node has changed the answer"
                real[is_on].append(figures)
                predicted[is_on].append(simulate(cluster, healthy_id, slow + options))
                replayed[is_on].append(simulate(cluster, job_id, options))
    return {"Real": real, "Predicted": predicted, "Replayed": replayed}


def print_row(case, source, runs):
    off_s, on_s = (statistics.median(r["seconds"] for r in runs[is_on]) for is_on in (False, True))
    maps = (statistics.mean(r[name] for r in runs[True]) for name in LOCALITIES.values())
    cells = [case, source, f"{off_s:.1f} s", f"{on_s:.1f} s", f"**{off_s / on_s:.1f}x**"]
    print("|", " | ".join([*cells, ", ".join(f"{count:.1f}" for count in maps)]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a part of the names of cases to run")
    parser.add_argument("--runs", type=int, default=3, help="rounds of each case")
    options = parser.parse_args()
    print(
        f"Python {platform.python_version()}, {os.cpu_count()} cores. {NODES} nodes in {RACKS} "
        f"racks, {MAPS} maps of {MAP_S:g} s, one node {FACTOR} times slower.\n\n"
        "| Job | Run | No speculation | Speculation | Gain | Data-local, rack-local, other |\n"
        "|---|---|---|---|---|---|"
    )
    for case, (work, replication) in CASES.items():
        if options.only.lower() in case.lower():
            for source, runs in measure(work, replication, options.runs).items():
                print_row(case, source, runs)


if __name__ == "__main__":
    main()
