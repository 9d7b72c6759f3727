"""A monitor's folder. Its state is one ZIP archive of JSON and NumPy arrays, which is replaced whole or not at all."""

import io
import json
import os
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from fdiv._core.notices import InputError, Notice
from fdiv._runtime.memory import check_fits
from fdiv._runtime.output import replacing
from fdiv.io.options import unreadable
from fdiv.profiles.profile import Profile
from fdiv.profiles.stored import archive
from fdiv.streams.check import Alarm, Bands, BatchCheck
from fdiv.streams.gauges import Gauges
from fdiv.streams.history import Beginning, History, Record
from fdiv.streams.measuring.counts import Counts
from fdiv.streams.measuring.fitting import NAME, time_of
from fdiv.streams.measuring.pieces import Piece
from fdiv.streams.measuring.watch import Watch
from fdiv.tables.period import Period

VERSION = 1
FILE, _LOCK = "monitor.zip", "monitor.lock"
_HEADER, _PROFILE = "monitor.json", "reference.fdiv"
_COUNTS = ("cells", "pairs", "sums", "split_sums")
_SAID = ("value", "limit", "false_alarm_rate", "summary", "error", "rows", "since")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


@dataclass(frozen=True, eq=False)
class State:
    """It has a history, or else the pieces of one table that wait for a batch to show how long a period is."""

    gauges: Gauges
    history: History | None
    pieces: Sequence[Piece]
    notices: Sequence[Notice]
    rate: float
    groups: Any
    time: Any
    seed: int
    settings: dict[str, Any] = field(default_factory=dict)


def said_of(check: BatchCheck, columns: Collection[str]) -> dict[str, Any]:
    """What is recorded of a check. An error may quote a cell, which is left out."""
    said = {key: getattr(check, key) for key in _SAID}
    if check.error:
        said["error"] = _QUOTED.sub(lambda found: found[0] if found[0][1:-1] in columns else "'…'", check.error)
        said["summary"] = check.summary.replace(check.error, said["error"])
    return said | {
        "columns": [*map(list, check.columns.items())],
        "notices": [[each.code, str(each)] for each in check.warnings],
        "findings": list(map(asdict, check.findings)),
    }


def check_of(record: Record, bands: Bands | None) -> BatchCheck:
    assert record.said is not None
    return BatchCheck(
        **{key: record.said[key] for key in _SAID},
        columns=dict(record.said["columns"]),
        warnings=tuple(Notice(*each) for each in record.said["notices"]),
        findings=tuple(Alarm(**each) for each in record.said["findings"]),
        name=record.name,
        period=record.period,
        accepted=record.status == "accepted",
        _bands=bands,
    )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits for any other run. The system frees the lock when its process ends, however that happens."""
    from filelock import FileLock

    with FileLock(folder / _LOCK):
        # A run that was killed leaves its draft.
        for draft in folder.glob(f".fdiv-*{Path(FILE).suffix}"):
            draft.unlink()
        yield


def check_exists(folder: Path) -> None:
    if not (folder / FILE).is_file():
        raise InputError(f"{folder} holds no monitor's state. Start one from a reference first.")


def write(folder: Path, state: State) -> None:
    watch = state.gauges.watch
    records = state.history.records if state.history else []
    counts = [each.counts for each in records if each.counts] + [each.counts for each in state.pieces]
    counts = [each.without_single_rows() for each in counts]
    header = {
        "format": "fdiv monitor",
        "version": VERSION,
        **{key: getattr(state, key) for key in ("rate", "groups", "time", "seed", "settings")},
        "markers": list(watch.markers),
        "notices": [[each.code, str(each)] for each in state.notices],
        "statistics": list(state.gauges.positions),
        "records": [_plain_record(each) for each in records],
        "pieces": [_plain_period(each.period) for each in state.pieces],
        "rows": [each.rows for each in counts],
    }
    arrays = {name: np.array([getattr(each, name) for each in counts]) for name in _COUNTS}
    arrays["numbers"] = np.array([each.numbers for each in records if each.numbers is not None])
    with replacing(folder / FILE) as draft, draft.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
            zipped.writestr(_HEADER, json.dumps(header, separators=(",", ":")), zipfile.ZIP_STORED)
            contents = archive.Contents(watch.layout, watch.profile._census, watch.layout.kinds, None)
            zipped.writestr(_PROFILE, archive.packed(contents), zipfile.ZIP_STORED)
            for name, array in arrays.items():
                np.save(buffer := io.BytesIO(), array)
                # Counts are mostly 0, and the statistics would hardly shrink.
                zipped.writestr(f"{name}.npy", buffer.getvalue(), zipfile.ZIP_STORED if name == "numbers" else None)
        # Otherwise a power cut could leave the new name on an empty file.
        file.flush()
        os.fsync(file.fileno())


def read(folder: Path) -> State:
    check_exists(folder)
    path = folder / FILE
    with unreadable(str(path), "a monitor's state"), zipfile.ZipFile(path) as zipped:
        check_fits(2 * sum(each.file_size for each in zipped.infolist()), f"Reading {path}", "It may be damaged.")
        header = json.loads(zipped.read(_HEADER))
        if header["version"] != VERSION:
            raise InputError(
                f"{path} is a state of version {header['version']!r}, and this fdiv reads {VERSION}. Upgrade fdiv."
            )
        profile = Profile(NAME, *archive.unpacked(io.BytesIO(zipped.read(_PROFILE)), str(path)))
        gauges = Gauges(Watch(profile, header["markers"], time_of(profile._layout, header["markers"])))
        if header["statistics"] != list(gauges.positions):
            raise ValueError("its statistics do not fit its bins")
        arrays = {name: np.load(io.BytesIO(zipped.read(f"{name}.npy"))) for name in (*_COUNTS, "numbers")}
        counts = (Counts(rows, *(arrays[name][i] for name in _COUNTS)) for i, rows in enumerate(header["rows"]))
        numbers = iter(arrays["numbers"])
        records = [_record(each, numbers, counts) for each in header["records"]]
        return State(
            gauges,
            History(records, header["rate"]) if records else None,
            [Piece(_period(each), next(counts)) for each in header["pieces"]],
            [Notice(*each) for each in header["notices"]],
            **{key: header[key] for key in ("rate", "groups", "time", "seed")},
            settings=header["settings"],
        )


def _plain_period(period: Period | None) -> list[Any] | None:
    return None if period is None else [period.start.isoformat(), period.every, list(period.covered), period.hours]


def _period(plain: list[Any] | None) -> Period | None:
    return None if plain is None else Period(datetime.fromisoformat(plain[0]), *plain[1:])


def _plain_record(record: Record) -> dict[str, Any]:
    plain = {key: getattr(record, key) for key in ("name", "status", "said", "began", "restarts", "faults")}
    has = {"has_numbers": record.numbers is not None, "has_counts": record.counts is not None}
    return plain | has | {"period": _plain_period(record.period)}


def _record(plain: dict[str, Any], numbers: Iterator[Any], counts: Iterator[Counts]) -> Record:
    return Record(
        plain["name"],
        _period(plain["period"]),
        plain["status"],
        next(numbers) if plain["has_numbers"] else None,
        next(counts) if plain["has_counts"] else None,
        plain["said"],
        tuple(Beginning(*each) for each in plain["began"]),
        tuple(plain["restarts"]),
        tuple(plain["faults"]),
    )
