"""The reference jobs as DuckDB queries: duckdb_jobs.py NAME INPUT OUTPUT"""

import os
import sys

import duckdb

LINES = "read_csv($source, columns={'line': 'VARCHAR'}, delim=e'\\x01', quote='', escape='', header=false, auto_detect=false)"  # noqa: E501
QUERIES = {
    "wordcount": f"""
        SELECT word || e'\\t' || count(*)
        FROM (SELECT unnest(string_split(line, ' ')) AS word FROM {LINES})
        GROUP BY word ORDER BY word""",
    "maxtemp": f"""
        SELECT line[16:19] || e'\\t' || max(line[88:92]::INT) FROM {LINES}
        WHERE line[88:92] <> '+9999' AND line[93] IN ('0', '1', '4', '5', '9')
        GROUP BY line[16:19] ORDER BY 1""",
    "units": """
        SELECT shop || e'\\t' || item || e'\\t' || sum(units)
        FROM read_csv($source, header=true, auto_detect=false,
            columns={'shop': 'VARCHAR', 'item': 'VARCHAR', 'units': 'BIGINT'})
        GROUP BY shop, item ORDER BY shop, item""",
    "sort": f"SELECT line FROM {LINES} ORDER BY split_part(line, e'\\t', 1)",
    "identity": f"""
        SELECT (sum(strlen(line) + 1) OVER (ROWS UNBOUNDED PRECEDING) - strlen(line) - 1)
            || e'\\t' || line
        FROM {LINES}""",
}


def line_digest(pattern):
    """Return something that is equal for files that hold the same lines, in any order."""
    query = f"SELECT count(*), sum(hash(line)) FROM {LINES}"
    return duckdb.execute(query, {"source": str(pattern)}).fetchone()


if __name__ == "__main__":
    job, source, target = sys.argv[1:]
    os.mkdir(target)
    options = "header false, delim e'\\x01', quote '', escape ''"
    parameters = {"source": source, "target": f"{target}/part-0"}
    duckdb.execute(f"COPY ({QUERIES[job]}) TO $target (format csv, {options})", parameters)
