"""The names that `mapreduce` exports."""

from mapreduce.context import Context
from mapreduce.counters import Counters
from mapreduce.errors import JobError, RecordError
from mapreduce.formats.base import (
    BatchReader,
    BatchWriter,
    InputFormat,
    InputSplit,
    OutputFormat,
    RecordReader,
    RecordWriter,
)
from mapreduce.formats.combine import (
    CombineFileInputFormat,
    CombineSequenceFileInputFormat,
    CombineTextInputFormat,
)
from mapreduce.formats.files import FileInputFormat, FileOutputFormat, FileReader, FileSplit
from mapreduce.formats.fixed_length import FixedLengthInputFormat
from mapreduce.formats.lazy import LazyOutputFormat, NullOutputFormat
from mapreduce.formats.multiple.by_record import (
    MultipleOutputFormat,
    MultipleSequenceFileOutputFormat,
    MultipleTextOutputFormat,
)
from mapreduce.formats.multiple.inputs import DelegatingInputFormat, MultipleInputs
from mapreduce.formats.multiple.named import MultipleOutputs
from mapreduce.formats.sequence.formats import (
    SequenceFileAsTextInputFormat,
    SequenceFileInputFormat,
    SequenceFileOutputFormat,
)
from mapreduce.formats.tables.database import DBInputFormat
from mapreduce.formats.tables.json_lines import JsonLinesInputFormat
from mapreduce.formats.tables.json_output import JsonLinesOutputFormat
from mapreduce.formats.tables.parquet import ParquetInputFormat
from mapreduce.formats.tables.parquet_output import ParquetOutputFormat
from mapreduce.formats.text import (
    KeyValueTextInputFormat,
    NLineInputFormat,
    TextInputFormat,
    TextOutputFormat,
)
from mapreduce.job import Job
from mapreduce.records import Batch, Column
from mapreduce.records.writables import (
    BooleanWritable,
    BytesWritable,
    DoubleWritable,
    FloatWritable,
    IntWritable,
    LongWritable,
    NullWritable,
    Text,
    VIntWritable,
    VLongWritable,
)
from mapreduce.shuffle.ordering import Descending
from mapreduce.shuffle.partitioners import HashPartitioner, Partitioner, hash_partition
from mapreduce.stages.base import IdentityMapper, IdentityReducer
from mapreduce.stages.user_code import Mapper, Reducer

__all__ = [
    "Batch",
    "BatchReader",
    "BatchWriter",
    "BooleanWritable",
    "BytesWritable",
    "Column",
    "CombineFileInputFormat",
    "CombineSequenceFileInputFormat",
    "CombineTextInputFormat",
    "Context",
    "Counters",
    "DBInputFormat",
    "DelegatingInputFormat",
    "Descending",
    "DoubleWritable",
    "FileInputFormat",
    "FileOutputFormat",
    "FileReader",
    "FileSplit",
    "FixedLengthInputFormat",
    "FloatWritable",
    "HashPartitioner",
    "IdentityMapper",
    "IdentityReducer",
    "InputFormat",
    "InputSplit",
    "IntWritable",
    "Job",
    "JobError",
    "JsonLinesInputFormat",
    "JsonLinesOutputFormat",
    "KeyValueTextInputFormat",
    "LazyOutputFormat",
    "LongWritable",
    "Mapper",
    "MultipleInputs",
    "MultipleOutputFormat",
    "MultipleOutputs",
    "MultipleSequenceFileOutputFormat",
    "MultipleTextOutputFormat",
    "NLineInputFormat",
    "NullOutputFormat",
    "NullWritable",
    "OutputFormat",
    "ParquetInputFormat",
    "ParquetOutputFormat",
    "Partitioner",
    "RecordError",
    "RecordReader",
    "RecordWriter",
    "Reducer",
    "SequenceFileAsTextInputFormat",
    "SequenceFileInputFormat",
    "SequenceFileOutputFormat",
    "Text",
    "TextInputFormat",
    "TextOutputFormat",
    "VIntWritable",
    "VLongWritable",
    "hash_partition",
]
