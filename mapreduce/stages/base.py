"""The two shapes of work in a task. One instance serves all tasks, so it keeps no state."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from mapreduce.context import Context
from mapreduce.records.batch import Batch, Emit, Groups


class MapStage(ABC):
    @abstractmethod
    def run(self, batches: Iterator[Batch], emit: Emit, context: Context) -> None: ...


class ReduceStage(ABC):
    """Also serves as a combiner, which is run any number of times."""

    @abstractmethod
    def run(self, batches: Iterator[Groups], emit: Emit, context: Context) -> None: ...


class IdentityMapper(MapStage):
    def run(self, batches: Iterator[Batch], emit: Emit, context: Context) -> None:
        for batch in batches:
            emit(batch)


class IdentityReducer(ReduceStage):
    def run(self, batches: Iterator[Groups], emit: Emit, context: Context) -> None:
        for groups in batches:
            emit(groups.records())
