"""Writing Parquet files, and bringing those of a job to one schema."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import reduce

import pyarrow as pa

from mapreduce.errors import JobError
from mapreduce.formats.compression import CODEC, output_codec
from mapreduce.formats.tables.casting import NO_FIELDS, cast
from mapreduce.formats.tables.column_types import FieldError, field_error
from mapreduce.formats.tables.parquet_columns import Seen, input_columns
from mapreduce.formats.tables.parquet_file import ParquetFile
from mapreduce.formats.tables.rewriting import replacing, table_name
from mapreduce.records.arrow_types import walk
from minidoop.config import Configuration, SettingError
from minidoop.fs import FileSystem, FileWriter, resolve

ROW_GROUP_SIZE = "parquet.block.size"
COMPRESSION = "parquet.compression"
_COMPRESSIONS = ("uncompressed", "snappy", "gzip", "zstd", "lz4", "brotli")
_OUTPUT, _SEEN = b"minidoop.output", b"minidoop.seen"
"""Keys in the footer of a file whose schema was not declared."""


def group_bytes(conf: Configuration) -> int:
    return conf.get_size(ROW_GROUP_SIZE, 32 << 20, minimum=1)


def compression(conf: Configuration) -> str:
    setting, name = COMPRESSION, conf.get(COMPRESSION, "snappy").strip().lower()
    if not conf.is_set(COMPRESSION) and conf.is_set(CODEC) and (codec := output_codec(conf)):
        setting, name = CODEC, "gzip" if codec.name == "deflate" else codec.name
    if name not in _COMPRESSIONS:
        expected = ", ".join(_COMPRESSIONS)
        raise SettingError(f"Bad value '{conf[setting]}' for {setting}: Parquet has {expected}")
    return "none" if name == "uncompressed" else name


class Part:
    """A Parquet file being written, with one schema."""

    def __init__(self, file: FileWriter, row_type: pa.DataType, conf: Configuration) -> None:
        from pyarrow import parquet

        self.file, self.row_type = file, row_type
        self._writer = parquet.ParquetWriter(
            file, pa.schema(row_type), compression=compression(conf), write_page_checksum=True
        )

    def write_group(self, batches: Iterable[pa.Array]) -> None:
        columns = (cast(rows, self.row_type).flatten() for rows in batches)
        schema = self._writer.schema
        pieces = [pa.RecordBatch.from_arrays(each, schema=schema) for each in columns]
        self._writer.write_table(pa.Table.from_batches(pieces, schema))

    def note(self, output: str, seen: Seen) -> None:
        """Leave in the footer what `share_schema` needs."""
        self._writer.add_key_value_metadata({_OUTPUT: output, _SEEN: seen.encoded()})

    def finish(self) -> None:
        self._writer.close()
        self.file.close()

    def close(self) -> None:
        """If it is unfinished, PyArrow must not write a footer later, to a file that is gone."""
        if self._writer.is_open:
            with suppress(OSError, ValueError):
                self._writer.close()
            self._writer.is_open = False


def rewrite(
    uris: Sequence[str],
    output: str,
    seen: Seen,
    conf: Configuration,
    progress: Callable[[], None] = lambda: None,
) -> None:
    """Replace the first file with one that has the rows of them all, in the columns of `seen`."""
    row_type = seen.row_type(input_columns(conf))
    with replacing(uris[0], conf) as file, closing(Part(file, row_type, conf)) as part:
        for uri in uris:
            for group in _row_groups(uri, conf):
                part.write_group(group)
                progress()
        part.note(output, seen)
        part.finish()


def _row_groups(uri: str, conf: Configuration) -> Iterator[Iterator[pa.Array]]:
    fs, path = resolve(uri, conf)
    with fs.reader(path) as reader:
        file = ParquetFile(reader, uri)
        for number in range(file.footer.num_row_groups):
            yield file.rows(number, file.schema.names)


def share_schema(
    fs: FileSystem, paths: Mapping[str, str], output: str, conf: Configuration
) -> None:
    """Rewrite those files of `output` that lack a column of another, or have a narrower one."""
    parts = {}
    for name, path in paths.items():
        with fs.reader(path) as reader:
            notes = ParquetFile(reader, name).footer.metadata or {}
        if notes.get(_OUTPUT) == output.encode():
            parts[name] = Seen.decoded(notes[_SEEN])
    given = input_columns(conf)
    try:
        for names, seen in _tables(parts):
            _refuse_empty_structs(row_type := seen.row_type(given))
            for name in names:
                if parts[name].row_type(given) != row_type:
                    rewrite([fs.qualify(paths[name])], output, seen, conf)
    except FieldError as error:
        raise JobError(f"The job's rows do not fit one Parquet schema: {error}") from None


def _tables(parts: dict[str, Seen]) -> list[tuple[list[str], Seen]]:
    """Return the files that must share a schema, and what their rows need.

    That is all of them or, if their columns clash, those whose names differ only in a task's number
    or a partition's value.
    """
    with suppress(FieldError):
        return [(list(parts), reduce(Seen.merged, parts.values()))] if parts else []
    tables = defaultdict(list)
    for name in parts:
        tables[table_name(name)].append(name)
    return [(names, reduce(Seen.merged, (parts[n] for n in names))) for names in tables.values()]


def _refuse_empty_structs(row_type: pa.DataType) -> None:
    for path, inner in walk(row_type):
        if inner == pa.struct([NO_FIELDS]):
            raise field_error(path, "has no fields, which Parquet cannot store")
