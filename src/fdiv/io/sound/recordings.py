"""Reads recordings as sets with the same columns."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fdiv._core.arrays import Floats
from fdiv._core.checks import check_choice, check_count, listing
from fdiv._core.notices import InputError, Notice
from fdiv._core.spelling import option
from fdiv._runtime.extras import require
from fdiv._runtime.threads import run, single_threaded_blas
from fdiv.io.sound.features import autoregressive_set, mfcc_set

SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff")
_FEATURES = {"mfcc": mfcc_set, "autoregressive": autoregressive_set}
_DESCRIPTIONS = {"mfcc": "frames of 60 MFCCs", "autoregressive": "2 s windows of 135 autoregressive features"}
# The seconds that give two rows or three.
_SHORTEST = {"mfcc": 0.1, "autoregressive": 4.1}
# "auto" takes autoregressive features if every recording has this many seconds.
_LONG_ENOUGH = 29.0
_LONGEST = 3600.0
_RATES = range(4000, 384_001)
_USUAL_RATE = 16_000
# A peak under this is dither or a codec's residue: 3 steps of 16 bits.
_SILENT_PEAK = 1e-4
_BLOCK = 2**20


class Recordings(NamedTuple):
    sets: dict[str, Floats]
    columns: str  # what they are, in words
    warnings: list[Notice]


class _Unusable(Exception):
    """Says why, to follow the file's name."""


def read_recordings(
    paths: Mapping[str, Path], features: str, rate: int | None, skip_bad: bool, threads: int
) -> Recordings:
    check_choice("features", features, ("auto", *_FEATURES))
    if rate is not None:
        check_count("rate", rate, least=_RATES.start)
        if rate not in _RATES:
            raise InputError(f"rate must be at most {_RATES[-1]:,}; got {rate:,}.")
    for module in ("soundfile", "librosa"):
        require(module, "audio", "Reading recordings")
    faults: dict[str, str] = {}

    def each(step: Any, names: list[str], stage: str) -> dict[str, Any]:
        def attempt(name: str) -> Any:
            try:
                return step(paths[name])
            except _Unusable as fault:
                faults[name] = f"{paths[name]} {fault}"

        results = run(attempt, names, threads, stage)
        return {name: result for name, result in zip(names, results, strict=True) if name not in faults}

    shortest = _SHORTEST.get(features, _SHORTEST["mfcc"])
    headers = each(lambda path: _header(path, shortest), list(paths), "Opening recordings")

    def suited() -> tuple[str, int]:
        usable = [header for name, header in headers.items() if name not in faults]
        automatic = "autoregressive" if all(header.duration >= _LONG_ENOUGH for header in usable) else "mfcc"
        # Above the lowest rate's band some recordings would be empty, and would cluster by their rate.
        lowest = min([_USUAL_RATE, *(header.samplerate for header in usable)])
        return automatic if features == "auto" else features, rate or lowest

    def read(settings: tuple[str, int]) -> dict[str, Floats]:
        with single_threaded_blas():
            usable = [name for name in headers if name not in faults]
            return each(lambda path: _as_set(path, *settings), usable, "Reading recordings")

    sets = read(settings := suited())
    # A file that is left out must have no say in how the others are read.
    if skip_bad and sets and suited() != settings:
        sets = read(settings := suited())
    kind, common = settings

    named = [faults[name] for name in paths if name in faults]
    if faults and not (skip_bad and sets):
        more = f"; and {len(named) - 10:,} more" if len(named) > 10 else ""
        remedy = f"Remove such files, or leave them out with {option('skip_bad', True)}."
        remedy = remedy if sets else "No usable recording is left."
        raise InputError(f"{'; '.join(named[:10])}{more}. {remedy}")
    warnings = [Notice("recording-skipped", f"Left out a recording: {fault}.") for fault in named]
    if narrow := [name for name in sets if headers[name].samplerate < common]:
        warnings.append(
            Notice(
                "low-rate",
                f"{listing(narrow)} had a rate under {common:,} Hz, and may stand apart for that alone. Use a lower "
                "rate.",
            )
        )
    return Recordings(sets, f"{_DESCRIPTIONS[kind]}, at {common:,} Hz", warnings)


def _header(path: Path, shortest: float) -> Any:
    import soundfile

    try:
        header = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        # libsndfile says of a damaged MP3 that it does not exist.
        cause = "damaged" if "not exist" in error.error_string and path.is_file() else error.error_string.rstrip(".")
        raise _Unusable(f"cannot be read as audio ({cause})") from None
    if header.duration < shortest:
        raise _Unusable(f"is too short: it lasts {header.duration:.2g} s, and needs {shortest} s")
    if header.duration > _LONGEST:
        raise _Unusable("is longer than an hour, the limit, or has lost its end")
    if header.samplerate not in _RATES:
        raise _Unusable(f"has a rate of {header.samplerate:,} Hz, outside {_RATES[0]:,} to {_RATES[-1]:,}")
    return header


def _as_set(path: Path, features: str, rate: int) -> Floats:
    import librosa
    import soundfile

    try:
        with soundfile.SoundFile(path) as file:
            blocks, original_rate = [np.empty(0, np.float32)], file.samplerate
            while len(block := file.read(_BLOCK, "float32", always_2d=True)):
                blocks.append(_mono(block))
    except soundfile.LibsndfileError as error:
        raise _Unusable(f"is damaged ({error.error_string.rstrip('.')})") from None
    signal = np.concatenate(blocks)
    if not np.isfinite(signal).all():
        raise _Unusable("is damaged (it holds samples that are not numbers)")
    if signal.size == 0 or np.ptp(signal) < 2 * _SILENT_PEAK:
        raise _Unusable("is silent")
    signal /= np.abs(signal).max()
    points = _FEATURES[features](librosa.resample(signal, orig_sr=original_rate, target_sr=rate), rate)
    if len(points) < 2:
        raise _Unusable(f"is too short: it has less than {_SHORTEST[features]} s of sound")
    return points


def _mono(block: Floats) -> Floats:
    mixed, peaks = block.mean(axis=1), np.abs(block).max(axis=0)
    # Channels in opposite phase cancel.
    return mixed if np.abs(mixed).max() >= 0.01 * peaks.max() else block[:, peaks.argmax()]
