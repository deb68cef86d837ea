"""The environment variables through which a program sees its job's settings."""

import os
import re
import sys
from collections.abc import Mapping

from mapreduce.inheritance.hashes import same_hashes
from minidoop.config import Configuration
from minidoop.config.defaults import NEW_NAMES
from minidoop.config.job_defaults import DEFAULTS

_MAX_VALUE_BYTES = 120_000  # Linux starts no program that has a variable of 128 KiB
_SECRET_NAME = re.compile(
    r"password|passwd|secret|credential|(access|account|api|private)[._-]?key"
    r"|(access|auth|delegation|minidoop|sas|session)[._-]token",
    re.IGNORECASE,
)
_SECRET_IN_URL = re.compile(r"://[^/@:]*:[^/]*@|[?&;](password|pwd|delegation)=", re.IGNORECASE)


def environment(conf: Configuration, extra: Mapping[str, str]) -> dict[str, str]:
    inherited = os.environ | same_hashes()
    # It was meant for the user's terminal, and would cost a system call for each line.
    inherited.pop("PYTHONUNBUFFERED", None)
    # A task may run `hadoop fs`, even if the user typed the full path of `hadoop`.
    inherited["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    return inherited | _settings(conf) | dict(extra)


def _settings(conf: Configuration) -> dict[str, str]:
    limit = conf.get_int("stream.jobconf.truncate.limit", -1)
    variables = {}
    for name in ["fs.defaultFS", *DEFAULTS, *NEW_NAMES, *conf]:
        if (value := conf.get(name)) is None or _SECRET_NAME.search(name):
            continue
        kept = value if limit < 0 else value[:limit]
        fits = len(os.fsencode(kept)) <= _MAX_VALUE_BYTES and "\0" not in kept
        if fits and not _SECRET_IN_URL.search(value):
            variables[re.sub("[^A-Za-z0-9]", "_", name)] = kept
    return variables
