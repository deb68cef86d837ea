"""From the commands that a user names to a `Job`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mapreduce.driver.side_files import side_files
from mapreduce.errors import JobError
from mapreduce.job import Job
from mapreduce.stages.base import IdentityMapper, IdentityReducer
from mapreduce.streaming import aggregate
from mapreduce.streaming.framing import InputLines, OutputLines
from mapreduce.streaming.launch import split_command
from mapreduce.streaming.stages import PipeMapper, PipeReducer, Program
from minidoop.config import Configuration

_JAVA_MAPPERS = {"IdentityMapper": IdentityMapper}
_JAVA_REDUCERS = {
    "IdentityReducer": IdentityReducer,
    "IntSumReducer": aggregate.TextSum,
    "LongSumReducer": aggregate.TextSum,
    "ValueAggregatorCombiner": aggregate.combine,
    "ValueAggregatorReducer": aggregate.report,
}


@dataclass
class StreamJob:
    conf: Configuration
    mapper: str | None = None
    combiner: str | None = None
    reducer: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    """Added to the commands' environment."""

    def job(self) -> Job:
        settings = {
            "mapred.mapper.new-api": False,
            # Commands run under workers, whose process groups die with the driver.
            "mapreduce.job.ubertask.enable": False,
        }
        job = Job("streamjob", mapper=self._mapper(), conf=settings)
        if self.reducer == "NONE":
            job.reducers = 0
        elif (self.reducer or "").lower() == "aggregate":
            job.combiner, job.reducer = aggregate.combine, aggregate.report
        else:
            job.combiner = self._reducer("combiner", self.combiner)
            job.reducer = self._reducer("reducer", self.reducer)
        return job

    def _mapper(self) -> Any:
        if self.mapper is None or _is_java_class(self.mapper):
            return _java_class("mapper", self.mapper, _JAVA_MAPPERS)
        reading = self.conf.get("mapreduce.job.inputformat.class", "TextInputFormat")
        is_plain_text = reading.strip().rpartition(".")[2] == "TextInputFormat"
        with_keys = not self.conf.get_bool("stream.map.input.ignoreKey", is_plain_text)
        lines_in = InputLines.configured(self.conf, "map", with_keys=with_keys)
        lines_out = OutputLines.configured(self.conf, "map")
        return PipeMapper(self._program("mapper", self.mapper, lines_in, lines_out))

    def _reducer(self, role: str, command: str | None) -> Any:
        if command is None or _is_java_class(command):
            return _java_class(role, command, _JAVA_REDUCERS)
        lines_in = InputLines.configured(self.conf, "reduce")
        lines_out = OutputLines.configured(self.conf, "reduce")
        mapped = OutputLines.configured(self.conf, "map")
        if role == "combiner" and mapped.separator == lines_out.separator:
            # What a combiner writes is shuffled, so its keys must have all the mapper's fields.
            lines_out = replace(mapped, key_only=mapped.key_only and not lines_in.with_values)
        return PipeReducer(self._program(role, command, lines_in, lines_out))

    def _program(self, role: str, command: str, reads: InputLines, writes: OutputLines) -> Program:
        if not (words := split_command(command)):
            raise JobError(f"The {role} is empty")
        return Program(role, self._localized(words), self.variables, reads, writes)

    def _localized(self, words: list[str]) -> list[str]:
        """Call a shipped file by its name in the task's directory, not by its path here."""
        links = {file.uri: file.link for file in side_files(self.conf) if not file.is_archive}

        def localized(place: int, word: str) -> str:
            link = links.get(f"file:{os.path.abspath(word)}")
            is_valid_there = os.path.normpath(word) in links.values()
            return word if not link or is_valid_there or (place and os.path.isabs(word)) else link

        return [localized(*item) for item in enumerate(words)]


def _is_java_class(command: str) -> bool:
    return command.startswith("org.apache.hadoop.")


def _java_class(role: str, name: str | None, known: Mapping[str, Any]) -> Any:
    if name is None:
        return None
    if (short := name.rpartition(".")[2]) not in known:
        raise JobError(
            f"The {role} {name} is a Java class, and minidoop has no JVM. "
            f"Name a command, or one of Hadoop's {', '.join(known)}"
        )
    return known[short]
