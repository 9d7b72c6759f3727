"""The options that a monitor's state keeps from the run that started it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdiv.cli import options

if TYPE_CHECKING:
    from fdiv.io import Feed

# The history would mean something else under other values of these.
_OF_MONITOR = ("subject", "false_alarm_rate", "seed")
_FIXED = ("batch", "rows", "every", "zone", "time", "columns", "ignore", "categories", *_OF_MONITOR)
# These only say how a file is written, so one run may differ.
_OF_FILES = ("delimiter", "decimal", "encoding", "header", "quotes", "skip", "sheet", "array")


def settings(given: dict[str, Any], feed: "Feed", reference: Path | None) -> dict[str, Any]:
    chosen = {key: given[key] for key in (*_FIXED, *_OF_FILES)}
    return {"options": chosen | {"time": feed.time or given["time"]}, "feed": feed.memory, "file": _mark(reference)}


def with_stored(given: dict[str, Any], stored: dict[str, Any], state: Path) -> dict[str, Any]:
    """Those that were not given are as they were. One that conflicts with the state is refused."""
    if "options" not in stored:
        if fixed := [key for key in _OF_MONITOR if options.was_given(key)]:
            raise click.UsageError(f"{_flag(fixed[0])} was settled when {state} was started in Python. Leave it out.")
        return given
    before = {key: tuple(value) if isinstance(value, list) else value for key, value in stored["options"].items()}
    for key in filter(options.was_given, _FIXED):
        if _plain(given[key]) != _plain(before[key]):
            was = f"with {_flag(key)} {options.value_in_words(before[key])}" if before[key] else f"without {_flag(key)}"
            was = f"with --seed {before[key]}" if key == "seed" else was
            raise click.UsageError(
                f"The state in {state} was started {was}, so its history does not fit {_flag(key)} "
                f"{options.value_in_words(given[key])}. Leave that out, or start a new state in another folder."
            )
    return given | {key: value for key, value in before.items() if not options.was_given(key)}


def is_reference(path: Path, stored: dict[str, Any]) -> bool:
    """Whether it is the very file that the state was started from, unchanged."""
    return stored.get("file") is not None and stored["file"] == _mark(path)


def _mark(path: Path | None) -> list[Any] | None:
    if path is None or not path.is_file():
        return None
    return [path.name, path.stat().st_size, path.stat().st_mtime_ns]


def _plain(value: Any) -> Any:
    """Columns are matched in any order and letter case."""
    if isinstance(value, tuple):
        return set(map(_plain, value))
    return value.casefold() if isinstance(value, str) else value


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")
