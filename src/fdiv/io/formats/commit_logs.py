"""Folders in which a log says which files belong to the table."""

import json
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlparse

from fdiv._core.notices import InputError
from fdiv.io.options import unreadable

# These keep the files of deleted rows beside the others.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_SPARK_LOG = "_spark_metadata"


def committed(folder: Path, files: list[Path]) -> list[Path]:
    """Those of a folder's files that belong to it. A Spark stream leaves behind the parts of tasks that failed."""
    for log, system in _LOGS.items():
        if any(folder.glob(log)):
            raise InputError(f"{folder} is a {system} table, whose files may hold deleted rows. Export it as Parquet.")
    if not (folder / _SPARK_LOG).is_dir():
        return files
    # The log has the paths that the files had where they were written, but Spark makes each name unique.
    names = _logged_names(folder / _SPARK_LOG)
    kept = [file for file in files if file.name in names]
    if not kept:
        raise InputError(f"{folder} is a Spark stream's folder, and its {_SPARK_LOG} lists none of its files.")
    return kept


def _logged_names(log: Path) -> set[str]:
    """Each batch has a file, as 7 or 9.compact, with a version and then a line of JSON for each part."""
    added: set[str] = set()
    deleted: set[str] = set()
    for batch in log.iterdir():
        if batch.name.removesuffix(".compact").isdigit():
            with unreadable(str(batch), "a Spark stream's log"):
                for entry in map(json.loads, batch.read_text(encoding="utf-8").splitlines()[1:]):
                    name = PurePosixPath(unquote(urlparse(entry["path"]).path)).name
                    (deleted if entry["action"] == "delete" else added).add(name)
    return added - deleted
