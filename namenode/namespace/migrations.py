"""The steps that upgrade an older namespace. Together they must arrive at `schema.sql`.

A released step never changes, so it spells out its own tables and fields.
"""

import json
from collections.abc import Callable

from minidoop.host.migrations import Format
from namenode.namespace.database import Database


def _store_addresses_by_name(db: Database) -> None:
    """Version 1 has a datanode's address as a JSON array."""
    addresses = [json.loads(text) for (text,) in db.execute("SELECT address FROM datanodes")]
    db.execute("DROP TABLE datanodes")
    db.execute(
        """
        CREATE TABLE datanodes (
            id TEXT PRIMARY KEY,
            name TEXT NOT NULL,
            url TEXT NOT NULL,
            host TEXT NOT NULL,
            rack TEXT NOT NULL,
            directory TEXT NOT NULL
        ) WITHOUT ROWID
        """
    )
    db.execute_many("INSERT INTO datanodes VALUES (?, ?, ?, ?, ?, ?)", addresses)


FORMAT = Format[Callable[[Database], None]](_store_addresses_by_name)
