"""Taking Arrow's nested arrays apart, and putting them together."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.records import arrays
from mapreduce.records.arrays import Numbers
from mapreduce.records.arrow_types import unwrapped


def decoded(array: pa.Array) -> pa.Array:
    """Return the values inside a dictionary or an extension."""
    while array.type != unwrapped(array.type):
        is_dictionary = pa.types.is_dictionary(array.type)
        array = array.dictionary_decode() if is_dictionary else array.storage
    return array


def null_mask(array: pa.Array) -> pa.Array | None:
    return array.is_null() if array.null_count else None


def counts(numbers: pa.Array) -> Numbers:
    """Return lengths or indices as NumPy's integers, with 0 for a null."""
    values = arrays.to_numbers(numbers).astype(np.int64)
    return values * arrays.to_mask(numbers.is_valid()) if numbers.null_count else values


def offsets_of(lengths: Numbers | Sequence[int]) -> Numbers:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def elements(lists: pa.Array) -> tuple[Numbers, pa.Array]:
    """Return offsets that start at 0, and the elements. Those of maps are structs."""
    if pa.types.is_map(lists.type):
        plain, buffers = pa.list_(lists.type.field(0)), lists.buffers()[:2]
        lists = pa.Array.from_buffers(plain, len(lists), buffers, -1, lists.offset, [lists.values])
    return offsets_of(counts(pc.list_value_length(lists))), lists.flatten()


def list_array(
    arrow_type: pa.DataType, offsets: Numbers, values: pa.Array, mask: pa.Array | None
) -> pa.Array:
    """The inverse of `elements`."""
    edges = arrays.from_numbers(offsets)
    if pa.types.is_map(arrow_type):
        return pa.MapArray.from_arrays(edges, *values.flatten(), type=arrow_type, mask=mask)
    if isinstance(arrow_type, pa.ListViewType | pa.LargeListViewType):
        view = pa.ListViewArray if pa.types.is_list_view(arrow_type) else pa.LargeListViewArray
        sizes = arrays.from_numbers(np.diff(offsets))
        return view.from_arrays(edges[:-1], sizes, values, type=arrow_type, mask=mask)
    if pa.types.is_fixed_size_list(arrow_type):
        return list_array(pa.list_(arrow_type.value_field), offsets, values, mask).cast(arrow_type)
    # Not by a cast, which loses the elements of a list of nulls.
    lists = pa.ListArray if pa.types.is_list(arrow_type) else pa.LargeListArray
    return lists.from_arrays(edges, values, type=arrow_type, mask=mask)


def struct_array(
    fields: Sequence[pa.Field], columns: Sequence[pa.Array], size: int, mask: pa.Array | None = None
) -> pa.Array:
    """Unlike `StructArray.from_arrays`, this keeps its length when there are no fields."""
    validity = None if mask is None else pc.invert(mask).buffers()[1]
    return pa.StructArray.from_buffers(pa.struct(fields), size, [validity], children=list(columns))


def leaves(array: pa.Array) -> Iterator[pa.Array]:
    """Yield the arrays that hold the values, which may have more than a slice shows."""
    if pa.types.is_dictionary(array.type):
        yield array.dictionary
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from leaves(field)
    elif pa.types.is_nested(array.type):
        yield from leaves(array.values)
    else:
        yield array


def check_text(array: pa.Array) -> None:
    """Refuse text that is not UTF-8."""
    # Leaf by leaf, because Arrow wrongly refuses a whole struct that has a dictionary and nulls.
    for leaf in leaves(array):
        leaf.validate(full=True)
