"""The jobs of section 5 of the MapReduce paper (Dean and Ghemawat, OSDI 2004)."""

from dataclasses import replace

from simulator.jobs.scenario import JobScenario

_GIGABIT = 10**9 // 8

_GREP = JobScenario(
    # Published. The root carries 100 to 200 Gbit/s.
    datanodes=1800,
    slots=1,
    node_bandwidth=_GIGABIT,
    root_bandwidth=150 * _GIGABIT,
    input_size=10**12,
    block_size=10**12 // 15_000 + 1,
    replication=2,
    job_startup=60,
    reducers=1,
    # Assumed.
    racks=45,
    rack_bandwidth=None,
    disk_bandwidth=80 << 20,
    map_output_ratio=0.00001,
    slow_nodes=5,
    # Fitted.
    map_rate=8 << 20,
    slow_factor=5,
    fitted=("map_rate", "slow_factor"),
    reference_s=150,
)
_SORT = replace(
    _GREP,
    datanodes=1746,
    reducers=4000,
    map_output_ratio=1,
    map_rate=5 << 20,
    reduce_rate=1130 << 10,
    fitted=("map_rate", "reduce_rate", "slow_factor"),
    reference_s=891,
)
_NO_BACKUPS = {"mapreduce.map.speculative": "false", "mapreduce.reduce.speculative": "false"}

SCENARIOS = {
    name: replace(scenario, name=name)
    for name, scenario in {
        "paper-grep": _GREP,
        "paper-sort": _SORT,
        "paper-sort-no-backups": replace(_SORT, settings=_NO_BACKUPS, reference_s=1283),
        # Nothing is fitted to this one. The workers are killed some minutes in, and restarted.
        "paper-sort-killed": replace(
            _SORT, fail_nodes=200, fail_at=300, restart_after=0, reference_s=933
        ),
    }.items()
}
