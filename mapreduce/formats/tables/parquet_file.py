"""Reading one Parquet file through PyArrow, in batches of a bounded size."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from typing import Any

import pyarrow as pa

from mapreduce.formats.source import DamagedFileError
from mapreduce.records import arrays, nested
from mapreduce.records.arrow_types import walk
from mapreduce.records.batch import BATCH_BYTES
from mapreduce.records.row_sizes import cut_into_batches, row_sizes

_MAX_BATCH_ROWS = 1 << 14
_FIRST_BATCH_ROWS = 16
_MAX_READ_BYTES = 32 * BATCH_BYTES


class ParquetFile:
    """Reads INT96 timestamps in microseconds, since nanoseconds wrap outside 1677 to 2262."""

    def __init__(self, file: io.RawIOBase, path: str) -> None:
        self.path = path
        length = file.seek(0, io.SEEK_END)
        self._file = io.BufferedReader(file)
        self.footer: Any = None
        with self._reading(length, "footer, which ends here"):
            self._opened = self._open()
            self.footer, self.schema = self._opened.metadata, self._opened.schema_arrow
            self._leaves = [each.physical_type for each in self._opened.schema]
            _ = self.schema.names  # fails here if a name is not UTF-8
            self._indexes = _range_indexes(self.schema, self.footer.num_rows)
            self.schema = self._with_indexes(self.schema)
            self._groups = list(map(self.footer.row_group, range(self.footer.num_row_groups)))
            if sum(group.num_rows for group in self._groups) != self.footer.num_rows:
                raise pa.ArrowInvalid("its counts of rows disagree")
        self._first_rows = list(accumulate((each.num_rows for each in self._groups), initial=0))
        # True offsets are in the columns' metadata, where damage makes PyArrow abort the process.
        sums = list(accumulate((max(1, each.total_byte_size) for each in self._groups), initial=0))
        data = length - self.footer.serialized_size
        self.edges = [data * size // max(1, sums[-1]) for size in sums]
        """About where each row group starts, and where the last one ends."""

    def _open(self, int96_unit: str = "us", **options: Any) -> Any:
        from pyarrow import parquet

        return parquet.ParquetFile(
            self._file,
            metadata=self.footer,
            buffer_size=1 << 18,  # without it, whole column chunks are held
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
            **options,
        )

    @contextmanager
    def _reading(self, offset: int, part: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if getattr(error, "errno", None):  # from the file system, not from Arrow
                raise
            cause = f"cannot read Parquet's {part}: {str(error).strip()}"
            raise DamagedFileError(f"{self.path}, at offset {offset}: {cause}") from None

    def _leaves_of(self, names: Collection[str], physical_type: str) -> Iterator[tuple[str, int]]:
        """Yield the number of each stored column of this type, with its top-level field."""
        owners = [
            field.name
            for field in self.schema
            for _, inner in walk(field.type)
            if not pa.types.is_nested(getattr(inner, "storage_type", inner))
        ]
        for number, (owner, found) in enumerate(zip(owners, self._leaves, strict=False)):
            if found == physical_type and owner in names:
                yield owner, number

    def int96_needs(self, names: Collection[str]) -> tuple[set[str], set[str]]:
        """Return the columns that have nanoseconds, and those beyond the range of nanoseconds."""
        fine, far = set(), set()
        for name, leaf in self._leaves_of(names, "INT96"):
            with self._reading(0, f"column {name}"):
                groups = list(range(len(self._groups)))
                both = (
                    self._open(unit).reader.iter_batches(_MAX_BATCH_ROWS, groups, [leaf], False)
                    for unit in ("us", "ns")
                )
                for batches in zip(*both, strict=True):
                    micros, nanos = (arrays.to_numbers(_leaf(b).cast(pa.int64())) for b in batches)
                    if (nanos != micros * 1000).any():  # an overflow wraps both sides alike
                        fine.add(name)
                    if (nanos // 1000 != micros).any():
                        far.add(name)
        return fine, far

    def schema_in_nanoseconds(self) -> pa.Schema:
        return self._with_indexes(self._open("ns").schema_arrow)

    def _with_indexes(self, schema: pa.Schema) -> pa.Schema:
        return pa.schema([*schema, *(pa.field(name, pa.int64()) for name in self._indexes)])

    def intervals(self, names: Collection[str]) -> list[str]:
        """Return those of these columns that hold Parquet's INTERVAL."""
        leaves = self._leaves_of(names, "FIXED_LEN_BYTE_ARRAY")
        return [name for name, n in leaves if self._opened.schema[n].converted_type == "INTERVAL"]

    def rows(
        self, number: int, names: list[str], in_nanoseconds: Collection[str] = ()
    ) -> Iterator[pa.Array]:
        """Yield the rows of a row group as struct arrays."""
        group, seen = self._groups[number], 0
        with self._reading(self.edges[number], f"row group {number}, near here"):
            # The stored size says little of the size once decoded, so reads start small.
            most = BATCH_BYTES * group.num_rows // max(1, group.total_byte_size)
            most = max(1, min(most, _MAX_BATCH_ROWS, self._most_repeated_rows(number, names)))
            size = min(most, _FIRST_BATCH_ROWS)
            finer = [name for name in names if name in in_nanoseconds]
            stored = [name for name in names if name not in self._indexes]
            files = [(self._opened, stored), *([(self._open("ns"), finer)] if finer else [])]
            sources = [file.iter_batches(size, [number], some, False) for file, some in files]
            for batch, *more in zip(*sources, strict=True):
                for name in finer:
                    index = batch.schema.get_field_index(name)
                    batch = batch.set_column(index, more[0].field(name), more[0][name])
                for name in self._indexes.keys() & set(names):
                    ids = self._indexes[name][self._first_rows[number] + seen :][: len(batch)]
                    batch = batch.add_column(names.index(name), name, pa.array(ids, pa.int64()))
                rows = nested.struct_array(batch.schema, batch.columns, len(batch))
                nested.check_text(rows)  # pages may have no checksum
                pieces, nbytes = cut_into_batches(rows)
                yield from pieces
                seen += len(batch)
                size = max(1, min(most, 16 * size, BATCH_BYTES * len(batch) // max(1, nbytes)))
                for file, _ in files:
                    file.reader.set_batch_size(size)
            if seen != group.num_rows:
                raise pa.ArrowInvalid(f"it has {seen} of its {group.num_rows} rows")

    def _most_repeated_rows(self, number: int, names: list[str]) -> int:
        """How many rows may be read at once, if each has the longest values of the dictionaries."""
        group, longest = self._groups[number], 0
        leaves = [leaf for _, leaf in self._leaves_of(names, "BYTE_ARRAY")]
        if leaves and group.num_rows * group.total_byte_size > _MAX_READ_BYTES:
            reader = self._open(read_dictionary=leaves).reader
            for leaf in leaves:
                with suppress(pa.ArrowException, OSError):  # some encodings have no dictionary
                    values = _leaf(next(reader.iter_batches(1, [number], [leaf], False)))
                    longest += row_sizes(values).max(initial=0)
        return _MAX_READ_BYTES // max(1, int(longest))


def _range_indexes(schema: pa.Schema, rows: int) -> dict[str, range]:
    """Return pandas's index, if it has a name and evenly spaced numbers. No column holds those."""
    with suppress(ValueError, LookupError, TypeError):  # pandas did not write this file
        (index,) = schema.pandas_metadata["index_columns"]
        ids = range(index["start"], index["stop"], index["step"])
        # Files that were cut from a larger table still have its metadata.
        if index["name"] is not None and len(ids) == rows:
            name = str(index["name"])
            return {"__index_level_0__" if name in schema.names else name: ids}
    return {}


def _leaf(batch: pa.RecordBatch) -> pa.Array:
    """Return the values, or the dictionary, of the one stored column that was read."""
    return next(nested.leaves(batch.column(0))).drop_null()
