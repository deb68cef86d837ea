"""A job's pairs, kept as they are for later jobs and for the driver."""

import os
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self

from mapreduce import splits
from mapreduce.context import Context
from mapreduce.counters import Counters
from mapreduce.driver.workspace import Workspace
from mapreduce.errors import JobError
from mapreduce.formats.base import BATCH_MAPPER, InputFormat, RecordReader
from mapreduce.formats.batch_files import FILE_NAME, FrameReader, FrameSplit, Index, read_index
from mapreduce.formats.origins import note_origins, origins
from mapreduce.formats.uniform_types import ArrowTypes, uniform_types
from mapreduce.records import Batch, objects
from mapreduce.records.batch import Pair
from minidoop.config import Configuration
from minidoop.fs import LocatedFileStatus, resolve

# A byte here is more work than a byte of text, so even a few megabytes are shared among maps.
_WANTED_SPLITS, _SMALLEST_SPLIT, _LARGEST_SPLIT = 8, 2 << 20, 64 << 20


class _Part(NamedTuple):
    uri: str
    file: LocatedFileStatus
    contents: Index

    def cut(self, size: int, first_record: int) -> Iterator[FrameSplit]:
        """Divide the file between its frames."""
        start, records = 0, 0
        edges, records_before = self.contents.edges, self.contents.records_before
        for edge, before in zip(edges[1:], records_before[1:], strict=True):
            if edge - start >= size or edge == edges[-1]:
                first = first_record + records
                yield FrameSplit.of(self.uri, self.file, start, edge - start, first_record=first)
                start, records = edge, before


class Dataset(InputFormat):
    """The source of any number of later jobs. Iterating reads the pairs in this process.

    Its files go when it is closed or no longer referred to, and when the program ends.
    """

    may_hold_user_code = True
    """Its pairs may be objects with methods, so the tasks that read it are kept apart."""

    def __init__(self, job_id: str, conf: Configuration) -> None:
        self.counters = Counters()
        """Of the job that made it."""
        self.uses_dfs = False
        self._name, self._conf = conf["mapreduce.job.name"], conf
        self._parts: list[_Part] = []
        self._origins: set[str] = set()
        self._arrow_types: ArrowTypes | None = None
        self._classes: dict[str, type] = {}  # held here so that they travel with a job
        self._workspace = Workspace(f"{job_id}.pairs", conf)
        self._remove: Any = weakref.finalize(self, _remove, self._workspace, os.getpid())

    def prepare(self, workspace: Workspace, scratch_uri: str) -> str:
        """Make a directory beside the job's scratch space, which all its tasks can reach."""
        self._uri = self._workspace.uri
        if scratch_uri != workspace.uri:
            self._uri = f"{scratch_uri}.pairs"
            self._workspace.remove_at_end(self._uri)
            resolve(self._uri, self._conf)[0].mkdir(self._uri, parents=True, mode=0o700)
        return self._uri

    def commit(self, written: Mapping[str, Collection[str]]) -> None:
        """`written` has each winning attempt, and the files that it reported."""
        fs, _ = resolve(self._uri, self._conf)
        self._origins = origins(self._conf)
        for attempt_id, names in written.items():
            if not names:  # a map whose output went to reducers
                continue
            if others := set(names) - {FILE_NAME}:
                raise JobError(
                    f"{attempt_id} wrote the file {min(others)}, which would be lost, since the "
                    f"job {self._name} only hands its pairs on. Give it an output, with `run`"
                )
            uri = f"{self._uri}/{attempt_id}/{FILE_NAME}"
            index = read_index(fs, uri)
            objects.import_classes(index.made_classes)
            self._classes |= {token: objects.class_of(token) for token in index.tokens}
            self._parts.append(_Part(uri, fs.locate(uri), index._replace(made_classes={})))

    def splits(self, conf: Configuration) -> Sequence[FrameSplit]:
        note_origins(conf, self._origins)
        found = self._cut(conf)
        if not conf.get_bool(BATCH_MAPPER, False):
            return found
        if self._arrow_types is None:
            stored_as = {types for part in self._parts for types in part.contents.stored_as}
            self._arrow_types = uniform_types(stored_as, self._batches())
        return [replace(split, arrow_types=self._arrow_types) for split in found]

    def _cut(self, conf: Configuration) -> list[FrameSplit]:
        if self._remove and not self._remove.alive:
            raise JobError(f"The dataset of the job {self._name} has been closed")
        total = sum(part.contents.edges[-1] for part in self._parts)
        usual = min(max(total // _WANTED_SPLITS, _SMALLEST_SPLIT), _LARGEST_SPLIT)
        size = splits.split_size(usual, *splits.size_limits(conf))
        result: list[FrameSplit] = []
        records = 0
        for part in self._parts:
            result += part.cut(size, records)
            records += part.contents.records_before[-1]
        splits.check_count(len(result))
        return result

    def record_reader(self, split: FrameSplit, context: Context) -> RecordReader:
        return FrameReader(split, context)

    def _batches(self) -> Iterator[Batch]:
        for split in self._cut(self._conf):
            with closing(FrameReader(split, Context(self._conf))) as reader:
                yield from reader.batches()

    def __iter__(self) -> Iterator[Pair]:
        for batch in self._batches():
            yield from batch.pairs()

    def __len__(self) -> int:
        return sum(part.contents.records_before[-1] for part in self._parts)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} pairs, from the job {self._name}>"

    def close(self) -> None:
        if self._remove:
            self._remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """A task's copy can read the files, but not remove them."""
        return vars(self) | {"_workspace": None, "_remove": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        objects.share_classes(self._classes)


def _remove(workspace: Workspace, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # and not a child that the program has forked
        with suppress(FileNotFoundError):  # as when it has outlived a `LocalCluster`'s home
            workspace.close()
