"""Reads recordings as sets with the same columns."""

from collections.abc import Callable, Mapping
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
# "auto" takes autoregressive features if every recording has this many seconds: a 30 s clip, with some slack.
_LONG_ENOUGH = 29.0
# A recording is decoded whole, so its seconds and its rate are limited.
_LONGEST = 3600.0
_RATES = range(4000, 384_001)
# The usual rate for speech. A higher one would keep more of the band, and take longer.
_DEFAULT_RATE = 16_000
# A peak under this is dither or a codec's residue: 3 steps of 16 bits.
_SILENT_PEAK = 1e-4
# Channels whose mix has less than this share of their peak are in opposite phase, and have cancelled.
_CANCELLED_SHARE = 0.01
_BLOCK = 2**20
_FAULTS_SHOWN = 10


class Recordings(NamedTuple):
    sets: dict[str, Floats]
    columns: str  # what they are, in words
    warnings: list[Notice]


class _Settings(NamedTuple):
    features: str
    rate: int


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

    def for_usable(step: Callable[[Path], Any], stage: str) -> dict[str, Any]:
        """The step's result for each recording that has no fault, before the step or in it."""

        def attempt(name: str) -> Any:
            try:
                return step(paths[name])
            except _Unusable as fault:
                faults[name] = f"{paths[name]} {fault}"

        names = [name for name in paths if name not in faults]
        results = run(attempt, names, threads, stage)
        return {name: result for name, result in zip(names, results, strict=True) if name not in faults}

    def read(settings: _Settings) -> dict[str, Floats]:
        with single_threaded_blas():
            return for_usable(lambda path: _as_set(path, *settings), "Reading recordings")

    shortest = _SHORTEST.get(features, _SHORTEST["mfcc"])
    headers = for_usable(lambda path: _header(path, shortest), "Opening recordings")
    settings = _settings(list(headers.values()), features, rate)
    sets = read(settings)
    # A file that is left out must have no say in how the others are read.
    for_the_rest = _settings([headers[name] for name in sets], features, rate)
    if skip_bad and sets and for_the_rest != settings:
        settings = for_the_rest
        sets = read(settings)

    faults_in_order = [faults[name] for name in paths if name in faults]
    if faults and not (skip_bad and sets):
        raise _refusal(faults_in_order, any_usable=bool(sets))
    warnings = [Notice("recording-skipped", f"Left out a recording: {fault}.") for fault in faults_in_order]
    if narrow := [name for name in sets if headers[name].samplerate < settings.rate]:
        warnings.append(
            Notice(
                "low-rate",
                f"{listing(narrow)} had a rate under {settings.rate:,} Hz, and may stand apart for that alone. "
                "Use a lower rate.",
            )
        )
    return Recordings(sets, f"{_DESCRIPTIONS[settings.features]}, at {settings.rate:,} Hz", warnings)


def _settings(headers: list[Any], features: str, rate: int | None) -> _Settings:
    """Those that were asked for, or else those that suit all these recordings."""
    if features == "auto":
        features = "autoregressive" if all(header.duration >= _LONG_ENOUGH for header in headers) else "mfcc"
    # Above the lowest rate's band some recordings would be empty, and would cluster by their rate.
    lowest = min([_DEFAULT_RATE, *(header.samplerate for header in headers)])
    return _Settings(features, rate or lowest)


def _refusal(faults: list[str], any_usable: bool) -> InputError:
    shown = "; ".join(faults[:_FAULTS_SHOWN])
    if len(faults) > _FAULTS_SHOWN:
        shown += f"; and {len(faults) - _FAULTS_SHOWN:,} more"
    if not any_usable:
        return InputError(f"{shown}. No usable recording is left.")
    return InputError(f"{shown}. Remove such files, or leave them out with {option('skip_bad', True)}.")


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
            original_rate = file.samplerate
            blocks = [np.empty(0, np.float32)]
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
    mixed = block.mean(axis=1)
    peaks = np.abs(block).max(axis=0)
    return mixed if np.abs(mixed).max() >= _CANCELLED_SHARE * peaks.max() else block[:, peaks.argmax()]
