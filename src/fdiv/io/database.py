"""The DuckDB connection that splits and converts a file's cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def connected(scratch: Path) -> Iterator[Any]:
    import duckdb

    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(scratch)}
    with duckdb.connect(config=config) as database:
        database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        # Every query is one scan, and on thousands of columns the optimiser takes longer than that.
        database.execute("PRAGMA disable_optimizer")
        yield database


def split_cells(database: Any, path: Path, delimiter: str, width: int) -> Any:
    """A relation of trimmed text in the columns c0, c1, …, with NULL for an empty cell."""
    # DuckDB's own detection would take the rows above a ragged one for a title, and drop them.
    raw = database.sql(
        """FROM read_csv(?, delim = ?, columns = ?, auto_detect = false, header = false,
        quote = '"', escape = '"', null_padding = true, parallel = false)""",
        params=[str(path), delimiter, {f"c{i}": "VARCHAR" for i in range(width)}],
    )
    # Plain trim takes every kind of space but not tabs, and is several times faster.
    trim = "CASE WHEN contains({0}, chr(9)) THEN trim({0}, ' ' || chr(9) || chr(160)) ELSE trim({0}) END AS {0}"
    trimmed = raw.project(", ".join(map(trim.format, raw.columns)))
    return trimmed.project(", ".join(f"nullif({c}, '') AS {c}" for c in raw.columns))
