"""A job as its author describes it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from mapreduce import job_log
from mapreduce.counters import Counters
from mapreduce.driver.commit import OUTPUT_DIRECTORY
from mapreduce.driver.side_files import ARCHIVES, FILES
from mapreduce.driver.submission import new_job_id, run_job
from mapreduce.errors import JobError, print_uncaught_job_errors_plainly
from mapreduce.formats import stock  # noqa: F401  (for properties to name)
from mapreduce.formats.base import BATCH_MAPPER, InputFormat, OutputFormat
from mapreduce.formats.listing import INPUT_PATHS, join_paths
from mapreduce.formats.text import TextInputFormat, TextOutputFormat
from mapreduce.hadoop_classes import configured
from mapreduce.inheritance.modules import packages_defining
from mapreduce.inheritance.process import ProcessState
from mapreduce.records.batch import RecordTypes
from mapreduce.records.writables import writable_named
from mapreduce.shuffle import key_fields  # noqa: F401  (likewise)
from mapreduce.shuffle.map_output import Shuffle
from mapreduce.shuffle.ordering import ByFunction, KeyOrder
from mapreduce.shuffle.partitioners import (
    FunctionPartitioner,
    GroupPartitioner,
    HashPartitioner,
    Partitioner,
)
from mapreduce.stages.base import IdentityMapper, IdentityReducer, MapStage, ReduceStage
from mapreduce.stages.mappers import BatchMapper, MapRunner, as_map_stage
from mapreduce.stages.reducers import GroupReducer
from mapreduce.stages.user_code import BatchMapperLike, MapperLike, ReducerLike
from mapreduce.worker.tasks import Plan
from minidoop.config import Configuration, SettingError
from minidoop.host.paths import PathLike, local_by_default

MAX_REDUCERS = 100_000


@dataclass
class Job:
    """With no arguments but a name, this is Hadoop's default job. Arguments beat settings."""

    name: str = "job"
    _: KW_ONLY
    mapper: MapperLike | MapStage | type[MapStage] | None = None
    """`mapper(key, value[, context])` yields pairs. It may also be a `Mapper` class."""
    batch_mapper: BatchMapperLike | None = None
    """Instead of `mapper`: takes and gives (keys, values) as Arrow arrays."""
    map_runner: MapRunner | None = None
    combiner: ReducerLike | ReduceStage | type[ReduceStage] | None = None
    reducer: ReducerLike | ReduceStage | type[ReduceStage] | None = None
    """`reducer(key, values[, context])` yields pairs. It may also be a `Reducer` class."""
    reducers: int | None = None
    """How many. With 0, map output is written as it is."""
    partitioner: Callable[[Any, Any, int], int] | Partitioner | type[Partitioner] | None = None
    """`partitioner(key, value, reducers)` returns a reducer's number."""
    sort_key: Callable[[Any], Any] | KeyOrder | None = None
    """As `key` of `sorted`. Keys that tie stay apart, in their own order."""
    group_key: Callable[[Any], Any] | KeyOrder | None = None
    """Keys for which this is equal go to one call of the reducer."""
    input_format: InputFormat | type[InputFormat] | None = None
    output_format: OutputFormat | type[OutputFormat] | None = None
    map_output_types: RecordTypes | None = None
    """Such as `(Text, IntWritable)`; by default an `int` is a LongWritable."""
    output_types: RecordTypes | None = None
    files: Sequence[PathLike] = ()
    """Local paths or URIs, optionally with `#name`, to put in each task's current directory."""
    archives: Sequence[PathLike] = ()
    """The same, unpacked."""
    conf: Mapping[str, object] = field(default_factory=dict)

    def run(
        self,
        source: PathLike | Sequence[PathLike] | None = None,
        target: PathLike | None = None,
        *,
        verbose: bool = True,
        client: Any = None,
    ) -> Counters:
        """Run to the end and return the counters, or raise `JobError` and leave no output.

        With a Dask `client`, the tasks run on its cluster.
        """
        print_uncaught_job_errors_plainly()
        token = job_log.stream.set(sys.stderr if verbose else None)
        try:
            conf = Configuration.load(self.conf)
            if source is not None:
                conf[INPUT_PATHS] = join_paths(source)
            if target is not None:
                conf[OUTPUT_DIRECTORY] = target
            return run_job(self._plan(conf), client)
        except (OSError, ValueError) as error:
            raise JobError(str(error)) from error
        except KeyboardInterrupt as interrupt:
            raise interrupt.with_traceback(None) from None
        finally:
            job_log.stream.reset(token)

    def _plan(self, conf: Configuration) -> Plan:
        conf.setdefault("mapreduce.job.name", self.name)
        if self.reducers is not None:
            conf["mapreduce.job.reduces"] = self.reducers
        for setting, paths in (FILES, self.files), (ARCHIVES, self.archives):
            if paths:
                conf[setting] = ",".join([*conf.get_list(setting), *map(local_by_default, paths)])
        for name in conf.restore_final():
            message = f"an attempt to override final parameter: {name};  Ignoring."
            job_log.info("conf.Configuration", message, "WARN")
        if path_filter := conf.get("mapreduce.input.pathFilter.class"):
            raise JobError(f"The path filter {path_filter} cannot run; choose the inputs by a glob")
        reading = _chosen(self.input_format, InputFormat, conf, "inputformat")
        writing = _chosen(self.output_format, OutputFormat, conf, "outputformat")
        reading = reading or TextInputFormat()
        conf[BATCH_MAPPER] = bool(self.batch_mapper)
        return Plan(
            new_job_id(),
            conf,
            reading,
            reading.map_stage(self._map_stage()),
            self._shuffle(conf),
            _reduce_stage(self.reducer, "reducer") or IdentityReducer(),
            writing or TextOutputFormat(),
            _record_types(self.output_types, conf, "mapreduce.job.output"),
            ProcessState.capture(),
            packages_defining(self.mapper, self.batch_mapper, self.combiner, self.reducer),
        )

    def _map_stage(self) -> MapStage:
        if self.batch_mapper:
            if self.mapper or self.map_runner:
                raise JobError("A batch_mapper replaces mapper and map_runner; give only one kind")
            return BatchMapper(self.batch_mapper)
        return as_map_stage(self.mapper, self.map_runner) or IdentityMapper()

    def _shuffle(self, conf: Configuration) -> Shuffle:
        reducers = conf.get_int("mapreduce.job.reduces", minimum=0)
        if reducers > MAX_REDUCERS:
            raise SettingError(
                f"Bad value '{reducers}' for mapreduce.job.reduces: the limit is {MAX_REDUCERS}"
            )
        grouping = _key_order(self.group_key, conf, "output.group.comparator")
        partitioner = _chosen(self.partitioner, Partitioner, conf, "partitioner")
        if partitioner is None:
            partitioner = GroupPartitioner() if grouping else HashPartitioner()
        elif not isinstance(partitioner, Partitioner):
            partitioner = FunctionPartitioner(partitioner)
        return Shuffle(
            reducers,
            partitioner,
            _key_order(self.sort_key, conf, "output.key.comparator"),
            grouping,
            _reduce_stage(self.combiner, "combiner"),
            _record_types(self.map_output_types, conf, "mapreduce.map.output"),
            buffer_bytes=conf.get_int("mapreduce.task.io.sort.mb", minimum=1) << 20,
            merge_factor=conf.get_int("mapreduce.task.io.sort.factor", minimum=2),
        )


def _instance(given: Any, base: type) -> Any:
    return given() if isinstance(given, type) and issubclass(given, base) else given


def _chosen(given: Any, base: type, conf: Configuration, role: str) -> Any:
    if given is None:
        return configured(conf, f"mapreduce.job.{role}.class", base)
    return _instance(given, base)


def _key_order(given: Any, conf: Configuration, role: str) -> KeyOrder | None:
    order = _chosen(given, KeyOrder, conf, role)
    return order if order is None or isinstance(order, KeyOrder) else ByFunction(order)


def _reduce_stage(given: Any, role: str) -> ReduceStage | None:
    stage = _instance(given, ReduceStage)
    return stage if stage is None or isinstance(stage, ReduceStage) else GroupReducer(stage, role)


def _record_types(given: RecordTypes | None, conf: Configuration, prefix: str) -> RecordTypes:
    settings = [f"{prefix}.{side}.class" for side in ("key", "value")]
    conf.update(
        {name: str(kind) for name, kind in zip(settings, given or (), strict=False) if kind}
    )
    key, value = map(conf.get, settings)
    return writable_named(key) if key else None, writable_named(value) if value else None
