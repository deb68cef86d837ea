"""Further outputs beside the main one, which mappers and reducers write to by name."""

import re
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from mapreduce.context import Context
from mapreduce.errors import JobError, RecordError
from mapreduce.formats.base import FilterOutputFormat, OutputFormat, RecordWriter, instance
from mapreduce.formats.files import FileOutputFormat, part_name
from mapreduce.formats.lazy import LazyOutputFormat
from mapreduce.formats.multiple.file_set import FileSet
from mapreduce.formats.text import TextOutputFormat
from mapreduce.records import Batch, Collector
from mapreduce.stages.skipping import HoldingContext
from minidoop.config import Configuration
from minidoop.fs import FileSystem

COUNTER_GROUP = "org.apache.hadoop.mapreduce.lib.output.MultipleOutputs"
_COUNTER_SETTINGS = ("mapreduce.multipleoutputs.counters", "mo.counters")

Declared = Mapping[str, FileOutputFormat | type[FileOutputFormat]] | Iterable[str]
"""Names with their formats, or names alone for text."""


def _check_token(name: object, error: type[Exception]) -> None:
    if not isinstance(name, str) or not re.fullmatch("[A-Za-z0-9]+", name):
        raise error(f"Bad output name {name!r}: only ASCII letters and digits are allowed")


def _declare(declared: Declared, known: dict[str, FileOutputFormat]) -> list[str]:
    names = [declared] if isinstance(declared, str) else list(declared)
    for name in names:
        _check_token(name, JobError)
        if name == "part":
            raise JobError("Named output name cannot be 'part'")
        if name in known:
            raise JobError(f"Named output '{name}' is already defined")
        chosen = declared[name] if isinstance(declared, Mapping) else TextOutputFormat
        known[name] = instance(chosen)
        if not isinstance(known[name], FileOutputFormat):
            raise JobError(f"Named output '{name}' needs a FileOutputFormat; got {chosen!r}")
        known[name] = known[name].for_output(name)
    return names


class _TaskOutputs:
    """What one attempt has written by name. It is finished when the task ends."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._files = FileSet(context)
        self._collector = Collector(self._emit)
        self._numbers: list[int] = []  # the file of each record in the collector
        self._lock = threading.Lock()
        self._counted: dict[int, str] = {}
        self.targets: dict[tuple[str | None, ...], int] = {}
        context.resources.push(self._finish)

    def add(self, base_name: str, output_format: FileOutputFormat) -> int:
        conf = self._context.conf
        with self._lock:
            number = self._files.number(part_name(self._context, base_name), output_format)
            if any(conf.get_bool(setting, False) for setting in _COUNTER_SETTINGS):
                self._counted[number] = base_name
        return number

    def write(self, number: int, key: Any, value: Any) -> None:
        with self._lock:
            self._numbers.append(number)
            try:
                self._collector.write(key, value)
            except BaseException:
                del self._numbers[len(self._collector) :]  # the caller may go on without it
                raise

    def _emit(self, batch: Batch) -> None:
        numbers, self._numbers = np.array(self._numbers, np.int64), []
        self._files.write(numbers, batch)
        if self._counted:
            for number, records in zip(*np.unique(numbers, return_counts=True), strict=True):
                self._context.increment(COUNTER_GROUP, self._counted[number], records)

    def _finish(self, failure: type[BaseException] | None, *_: object) -> None:
        del _tasks[self._context]
        if failure is None:
            self._collector.flush()
            self._files.close()


_tasks: dict[Context, _TaskOutputs] = {}
_tasks_lock = threading.Lock()


def _outputs_of(context: Context) -> _TaskOutputs:
    with _tasks_lock:
        if context not in _tasks:
            _tasks[context] = _TaskOutputs(context)
        return _tasks[context]


class MultipleOutputs(FilterOutputFormat):
    """The job's output format: what tasks yield goes to `main`, and what they `write` elsewhere."""

    writes_files = True

    def __init__(
        self,
        named: Declared = (),
        *,
        multi_named: Declared = (),
        main: OutputFormat | type[OutputFormat] = TextOutputFormat,
    ) -> None:
        self.base = instance(main)
        self._formats: dict[str, FileOutputFormat] = {}
        _declare(named, self._formats)
        self._multi_named = set(_declare(multi_named, self._formats))

    def write(
        self,
        context: Context | HoldingContext,
        name: str | None,
        key: Any,
        value: Any,
        *,
        suffix: str | None = None,
        path: str | None = None,
    ) -> None:
        """Write a record to `name-r-00000`, or with a multi-named output `name_suffix-r-00000`.

        With `path` it goes to `path-r-00000`; then a `name` of None means the main format.
        """
        if isinstance(context, HoldingContext):
            write = partial(self.write, context.real, name, suffix=suffix, path=path)
            context.later(write, key, value)
            return
        outputs = _tasks.get(context) or _outputs_of(context)
        if (number := outputs.targets.get((name, suffix, path))) is None:
            number = outputs.add(*self._target(name, suffix, path))
            outputs.targets[name, suffix, path] = number
        outputs.write(number, key, value)

    def _target(
        self, name: str | None, suffix: str | None, path: str | None
    ) -> tuple[str, FileOutputFormat]:
        main = self.base.base if isinstance(self.base, LazyOutputFormat) else self.base
        if path == "part":
            raise RecordError("output name cannot be 'part'")
        if path is not None and suffix is not None:
            raise RecordError("Give an output a suffix or a path, not both")
        if name is None and path and isinstance(main, FileOutputFormat):
            return path, main
        if name not in self._formats:
            declared = ", ".join(self._formats) or "none"
            raise RecordError(f"Named output {name!r} not defined; declared: {declared}")
        if suffix is None:
            return path or name, self._formats[name]
        if name not in self._multi_named:
            raise RecordError(f"Named output '{name}' takes no suffix; declare it as multi_named")
        _check_token(suffix, RecordError)
        return f"{name}_{suffix}", self._formats[name]

    def check(self, conf: Configuration) -> None:
        for output_format in (self.base, *self._formats.values()):
            output_format.check(conf)

    def record_writer(self, context: Context) -> RecordWriter:
        return self.base.record_writer(context)

    def before_commit(self, fs: FileSystem, paths: Mapping[str, str], conf: Configuration) -> None:
        for output_format in (self.base, *self._formats.values()):
            output_format.before_commit(fs, paths, conf)
