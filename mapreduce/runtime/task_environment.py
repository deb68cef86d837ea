"""The environment variables that a job's settings give to its tasks."""

import os

from minidoop.config import Configuration
from minidoop.config.configuration import AUTOSTART_VARIABLE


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
