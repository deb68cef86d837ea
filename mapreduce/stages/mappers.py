"""Mappers that take a record at a time, or a batch at a time."""

import inspect
import reprlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import length_hint
from typing import Any

from mapreduce.context import Context
from mapreduce.records import Batch
from mapreduce.records.batch import Emit, Pair
from mapreduce.stages.base import MapStage
from mapreduce.stages.batch_results import as_batches
from mapreduce.stages.user_code import Pairs, UserCode, WatchedInput, noting

MapRunner = Callable[[Iterator[Pair], Callable[[Any, Any], Iterable[Pair]], Context], Pairs]
"""`runner(records, map, context)` decides when and how `map(key, value)` is called."""


class _Input:
    """Hands out records as Python objects, and knows which one was handed out last."""

    def __init__(self, batches: Iterator[Batch], context: Context) -> None:
        self.batches, self._context = WatchedInput(batches), context
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._cursor = iter(self._keys)

    def __iter__(self) -> Iterator[tuple[Iterator[Any], list[Any]]]:
        while (batch := self.batches.next()) is not None:
            self._keys, self._values = batch.keys.to_list(), batch.values.to_list()
            self._cursor = iter(self._keys)
            self._context.cursors, self._context.rows_done = (self._cursor,), self._row
            yield self._cursor, self._values
            self._keys = []

    def _row(self) -> int:
        return len(self._keys) - length_hint(self._cursor) - 1

    def place(self) -> str:
        if not self._keys:
            return f"mapping {self._context.split}"
        row, shown = self._row(), reprlib.Repr()
        shown.maxstring = 200
        where = self._context.record_place(row)
        return f"mapping the record at {where}: {shown.repr(self._values[row])}"


class RecordMapper(MapStage):
    def __init__(self, mapper: Any, runner: MapRunner | None = None) -> None:
        self._code = UserCode(mapper, "map", "mapper")
        self._runner = runner

    def run(self, batches: Iterator[Batch], emit: Emit, context: Context) -> None:
        source = _Input(batches, context)
        with (
            noting(source.place),
            context.collecting(emit) as collector,
            self._code.started(context, collector.collect) as mapper,
        ):
            if self._runner:
                records = chain.from_iterable(zip(*columns, strict=True) for columns in source)
                collector.collect(self._runner(records, _guarded(mapper), context) or ())
                source.batches.check()
                return
            for keys, values in source:
                collector.collect(chain.from_iterable(filter(None, _calls(mapper, keys, values))))


def _calls(mapper: Callable[[Any, Any], Pairs], keys: Iterator[Any], values: list[Any]) -> Any:
    """`map` is faster, but would take a plain function's StopIteration for the end of the batch."""
    if inspect.isgeneratorfunction(mapper):
        return map(mapper, keys, values)
    return (mapper(key, value) for key, value in zip(keys, values, strict=True))


def _guarded(mapper: Callable[[Any, Any], Pairs]) -> Callable[[Any, Any], Iterable[Pair]]:
    def call(key: Any, value: Any) -> Iterable[Pair]:
        try:
            return mapper(key, value) or ()
        except StopIteration as error:  # a runner's `starmap` would end quietly
            raise RuntimeError("The mapper raised StopIteration") from error

    return call


class BatchMapper(MapStage):
    """Calls `mapper(keys, values)` with Arrow arrays. It returns, or yields, (keys, values)."""

    def __init__(self, mapper: Any) -> None:
        self._code = UserCode(mapper, "map", "batch mapper")

    def run(self, batches: Iterator[Batch], emit: Emit, context: Context) -> None:
        def take(results: Any) -> None:
            for result in results if isinstance(results, Iterator) else [results]:
                for batch in as_batches(result):
                    emit(batch)

        with context.collecting(emit), self._code.started(context, take) as mapper:
            for batch in batches:
                with noting(lambda: f"mapping the batch that starts at {context.record_place(0)}"):
                    results = mapper(batch.keys.to_arrow(), batch.values.to_arrow())
                    if results is not None:
                        take(results)


def as_map_stage(mapper: Any, runner: MapRunner | None = None) -> MapStage | None:
    if isinstance(mapper, type) and issubclass(mapper, MapStage):
        return mapper()
    if isinstance(mapper, MapStage):
        return mapper
    if mapper or runner:
        return RecordMapper(mapper or (lambda key, value: [(key, value)]), runner)
    return None
