"""A sound as a set of vectors: MFCC frames, or autoregressive models of them.

The autoregressive features follow García-García, von Luxburg and Santos-Rodríguez (2011), "Risk-Based Generalizations
of f-divergences", section 5.4.1.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fdiv._core.arrays import Floats, real_numbers
from fdiv._core.checks import check_count
from fdiv._core.notices import InputError

# Frames this far under the loudest are padding or pauses, which would make all recordings that have them alike.
_SILENT_SHARE = 1e-8
# Frames transformed at one time.
_CHUNK = 4096
# Time grows with the square of the frames, and a long recording loses little by keeping this many.
_MOST_FRAMES = 1000
# In seconds. The paper says only that its frames are short and overlap.
_FRAME = 0.030
_FRAME_HOP = 0.015
# In frames: the paper's 2 s windows, at a 1 s hop.
_WINDOW = 133
_WINDOW_HOP = 67
# The paper's dimension. With 6 MFCCs at 3 lags: 108 coefficients, 6 means and 21 covariances.
_AUTOREGRESSIVE_FEATURES = 135
# Resampling dulls the top of the band, which would mark the recordings that needed it. So this share of it is used.
_USED_BAND = 0.95


def mfcc_set(signal: Floats, rate: int) -> Floats:
    """60 MFCCs of 64 ms frames. That is fine enough to show pitch, which the usual 13 leave out on purpose."""
    # Frames that overlap by more than half are near copies, which makes recordings of one source look far apart.
    frames = _mfcc(signal, rate, count=60, bands=96, frame=0.064, hop=0.032)
    evenly_spaced = np.linspace(0, len(frames) - 1, min(len(frames), _MOST_FRAMES))
    return frames[evenly_spaced.round().astype(int)]


def autoregressive_set(signal: Floats, rate: int) -> Floats:
    frames = _mfcc(signal, rate, count=6, bands=40, frame=_FRAME, hop=_FRAME_HOP)
    return autoregressive_features(frames) if len(frames) >= _WINDOW else np.empty((0, _AUTOREGRESSIVE_FEATURES))


def autoregressive_features(frames: Any, *, lags: int = 3, window: int = _WINDOW, hop: int = _WINDOW_HOP) -> Floats:
    """Fit x(t) = A₁x(t−1) + … + A_lags x(t−lags) + e(t) by least squares, in each window of a time series.

    The defaults, on 6 MFCCs at a 15 ms hop, give the 135 features of García-García et al. (2011), section 5.4.1.

    Args:
        frames: Time steps by columns.
        lags: How many earlier steps predict each step.
        window, hop: The steps in a window, and from one window's start to the next.

    Returns:
        One row a window: A₁, A₂, … row by row, the mean of e, and the upper triangle of e's covariance.

    Examples:
        >>> import numpy as np, fdiv
        >>> frames = np.random.default_rng(0).normal(size=(200, 2))
        >>> len(fdiv.audio.autoregressive_features(frames))
        2
    """
    series = real_numbers("frames", frames).astype(float)
    if series.ndim != 2 or series.size == 0 or not np.isfinite(series).all():
        raise InputError(f"frames must be finite numbers, time steps by columns; got shape {series.shape}.")
    width = series.shape[1]
    check_count("lags", lags)
    check_count("hop", hop)
    check_count("window", window, least=lags * (width + 1) + 2)
    if len(series) < window:
        raise InputError(f"frames has {len(series):,} steps, fewer than one window of {window:,}.")

    def fitted(steps: Floats) -> Floats:
        present = steps[lags:]
        past = np.hstack([steps[lags - lag : -lag] for lag in range(1, lags + 1)])
        weights = np.linalg.lstsq(past - past.mean(axis=0), present - present.mean(axis=0))[0]
        residuals = present - past @ weights
        covariance = np.atleast_2d(np.cov(residuals.T, ddof=1 + lags * width))
        matrices = weights.reshape(lags, width, width).mT
        return np.concatenate([matrices.ravel(), residuals.mean(axis=0), covariance[np.triu_indices(width)]])

    return np.array([fitted(steps.T) for steps in sliding_window_view(series, window, axis=0)[::hop]])


def _mfcc(signal: Floats, rate: int, count: int, bands: int, frame: float, hop: float) -> Floats:
    import librosa

    length = round(frame * rate)
    step = round(hop * rate)
    if len(signal) < length:
        return np.empty((0, count))
    settings = {"n_fft": length, "hop_length": step, "n_mels": bands, "fmax": _USED_BAND / 2 * rate, "center": False}
    chunks = [
        librosa.feature.melspectrogram(y=signal[start : start + (_CHUNK - 1) * step + length], sr=rate, **settings)
        for start in range(0, len(signal) - length + 1, _CHUNK * step)
    ]
    power = np.hstack(chunks).astype(float)
    loudness = power.sum(axis=0)
    power = power[:, loudness > _SILENT_SHARE * loudness.max()]
    if power.size == 0:
        return np.empty((0, count))
    return librosa.feature.mfcc(S=librosa.power_to_db(power / power.mean()), n_mfcc=count).T
