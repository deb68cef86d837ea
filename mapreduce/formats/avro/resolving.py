"""What fastavro leaves undone when it resolves a file to a reader's schema."""

from typing import Any

from mapreduce.errors import RecordError
from mapreduce.formats.avro.schemas import RECORDS, Named, Schema, logical_type


def check_name(stored: Schema, wanted: Schema, uri: str) -> None:
    """fastavro would refuse each record in turn, and print both schemas whole."""
    if all(isinstance(each, dict) and each["type"] in RECORDS for each in (stored, wanted)):
        known = [wanted["name"], *wanted.get("aliases", ())]
        if stored["name"].rpartition(".")[2] not in (name.rpartition(".")[2] for name in known):
            raise RecordError(
                f"The records of {uri} are called {stored['name']}, but the schema is for "
                f"{wanted['name']}. Give the schema that name, or add it to its aliases"
            )


def with_logical_types(value: Any, schema: Schema, named: Named) -> Any:
    """Apply a reader's logical types to defaults, and to values that were stored without one."""
    if value is None:
        return None
    if isinstance(schema, list):  # among several branches, it is not known which was read
        only, *others = (branch for branch in schema if branch != "null")
        return value if others else with_logical_types(value, only, named)
    if isinstance(schema, str):
        return with_logical_types(value, named[schema], named) if schema in named else value
    if schema["type"] in RECORDS:
        types = {field["name"]: field["type"] for field in schema["fields"]}
        return {name: with_logical_types(item, types[name], named) for name, item in value.items()}
    if schema["type"] == "array":
        return [with_logical_types(item, schema["items"], named) for item in value]
    if schema["type"] == "map":
        inner = schema["values"]
        return {key: with_logical_types(item, inner, named) for key, item in value.items()}
    from fastavro.read import LOGICAL_READERS

    read = LOGICAL_READERS.get("-".join(logical_type(schema) or ()))
    return read(value, schema, schema) if read and isinstance(value, int | bytes | str) else value
