"""What the process in which a task runs is given."""

import os
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple, Self

from mapreduce.inheritance import snapshot
from mapreduce.worker.tasks import Assignment, Plan
from minidoop.config import Configuration
from minidoop.config.configuration import AUTOSTART_VARIABLE


class WorkerSetup(NamedTuple):
    plan: bytes
    has_user_code: bool
    argv: list[str]
    made_s: float
    import_path: list[str]
    side_files: str | None = None
    """The directory that holds them, if the job has any."""
    environment: Mapping[str, str] = {}

    @classmethod
    def of(cls, plan: Plan) -> Self:
        packed, has_user_code = snapshot.take(plan, plan.own_packages), snapshot.has_user_code(plan)
        return cls(packed, has_user_code, sys.argv, time.time(), [*map(os.path.abspath, sys.path)])


def set_up_process(plan: Plan, assignment: Assignment) -> None:
    plan.process_state.make_settings()
    set_up_task(plan, assignment)


def set_up_task(plan: Plan, assignment: Assignment) -> None:
    """Do the part of `set_up_process` that differs among a job's tasks."""
    plan.process_state.seed(assignment.kind, assignment.number)
    os.environ.update(task_variables(plan.conf, assignment.kind))


def task_variables(conf: Configuration, kind: str) -> dict[str, str]:
    """Read `mapreduce.KIND.env`, which lists `NAME=value,...`, and `mapreduce.KIND.env.NAME`."""
    setting = f"mapreduce.{kind}.env"
    listed = conf.get_list(setting if setting in conf else "mapred.child.env")
    variables = dict(entry.split("=", 1) for entry in listed if entry.find("=") > 0)
    for name in conf:
        if name.startswith(f"{setting}."):
            variables[name.removeprefix(f"{setting}.")] = conf[name]
    expanded = {name.strip(): os.path.expandvars(value) for name, value in variables.items()}
    return expanded | {AUTOSTART_VARIABLE: conf["minidoop.autostart"]}
