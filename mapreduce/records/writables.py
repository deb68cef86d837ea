"""The types of keys and values, under the names of Hadoop's classes."""

from dataclasses import dataclass
from types import NoneType

from mapreduce.errors import RecordError


@dataclass(frozen=True, repr=False)
class Writable:
    name: str
    python_type: type
    width: int | None = None
    """Bytes that Hadoop stores for one value, if that is constant."""
    fields: tuple["Writable", ...] = ()
    names: tuple[str, ...] = ()
    """The names of a tuple's fields, if it has any."""

    def __repr__(self) -> str:
        return self.name


Text = Writable("Text", str)
BytesWritable = Writable("BytesWritable", bytes)
LongWritable = Writable("LongWritable", int, 8)
IntWritable = Writable("IntWritable", int, 4)
VLongWritable = Writable("VLongWritable", int)
VIntWritable = Writable("VIntWritable", int)
DoubleWritable = Writable("DoubleWritable", float, 8)
FloatWritable = Writable("FloatWritable", float, 4)
BooleanWritable = Writable("BooleanWritable", bool, 1)
NullWritable = Writable("NullWritable", NoneType, 0)
Objects = Writable("objects", object)
"""Anything else, and any mixture: each value is pickled."""

BY_PYTHON_TYPE = {
    writable.python_type: writable
    for writable in (
        Text,
        BytesWritable,
        LongWritable,
        DoubleWritable,
        BooleanWritable,
        NullWritable,
    )
}
BY_NAME = {
    writable.name: writable
    for writable in (
        *BY_PYTHON_TYPE.values(),
        IntWritable,
        VLongWritable,
        VIntWritable,
        FloatWritable,
    )
}


def tuple_of(fields: tuple[Writable, ...], names: tuple[str, ...] = ()) -> Writable:
    """Return the type of tuples that all have these scalar fields."""
    return Writable(f"({', '.join(field.name for field in fields)})", tuple, None, fields, names)


def writable_named(class_name: str) -> Writable:
    """Look up a name such as `Text` or `org.apache.hadoop.io.Text`."""
    name = class_name.strip().removeprefix("org.apache.hadoop.io.")
    if name not in BY_NAME:
        raise RecordError(f"Unknown Writable class {class_name}; known: {', '.join(BY_NAME)}")
    return BY_NAME[name]
