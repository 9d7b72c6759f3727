"""Recordings as sets of vectors. Reading them needs the `audio` extra."""

import os
from collections.abc import Iterable
from pathlib import Path

from fdiv._core.arrays import Floats
from fdiv._core.notices import InputError, emit
from fdiv._runtime.threads import thread_count
from fdiv.io.inputs import folders
from fdiv.io.sound import recordings
from fdiv.io.sound.features import autoregressive_features

__all__ = ["autoregressive_features", "load"]


def load(
    source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    features: str = "auto",
    rate: int | None = None,
    skip_bad: bool = False,
    n_jobs: int | None = -1,
) -> dict[str, Floats]:
    """Read WAV, FLAC, OGG or MP3 files as sets, ready for `pairwise`, `SetClustering` or `DivergenceKernel`.

    Channels are mixed, silence is dropped and loudness is levelled. To compare the results of two calls,
    give both the same `features` and `rate`.

    Args:
        source: A folder, a file, or several of either.
        features: "mfcc" gives up to 1,000 frames of 60 MFCCs. "autoregressive" gives the paper's 135 features for each
            second. "auto" takes those if every recording lasts about 30 s or more.
        rate: The rate in Hz that all are resampled to. None takes 16,000, or the lowest among them if that is less.
        skip_bad: Leave out a silent, short or unreadable file with a warning, rather than stop and name it.
        n_jobs: Threads; -1 is every core.

    Returns:
        Each file's name, without its suffix, and its set.

    Examples:
        >>> import fdiv
        >>> sets = fdiv.audio.load("recordings")  # doctest: +SKIP
    """
    files = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(each) for each in source]
    if absent := [str(path) for path in files if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    if len(files) == 1 and files[0].is_dir():
        paths = folders.list_folder(files[0], recordings.SUFFIXES).paths
    else:
        files = [file for path in files for file in _recordings_at(path)]
        distinct = len({path.name for path in files}) == len(files)
        paths = folders.named(files, [path.name if distinct else str(path) for path in files], recordings.SUFFIXES)
    found = recordings.read_recordings(paths, features, rate, skip_bad, thread_count(n_jobs))
    emit(found.warnings)
    return found.sets


def _recordings_at(path: Path) -> Iterable[Path]:
    return folders.list_folder(path, recordings.SUFFIXES).paths.values() if path.is_dir() else [path]
