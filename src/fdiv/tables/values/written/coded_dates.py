"""Numbers that spell dates: Unix times, and digits such as 20240131."""

import numpy as np

from fdiv._core.arrays import Floats

# How many of each unit make a second.
_UNIX_UNITS = {"unix s": 1.0, "unix ms": 1e3, "unix us": 1e6, "unix ns": 1e9}
# From 1980 to 2100. Smaller numbers are far more often amounts than times.
_UNIX_RANGE = (3.2e8, 4.1e9)
# What to divide by to leave the date's eight digits. The remainder is a time of day.
_DIGITS = {"yyyymmdd": 1.0, "yyyymmddhhmmss": 1e6}
# A convention: wide enough for most records, and narrow enough that few other numbers pass.
_YEARS = (1850, 2100)
# Of random eight-digit numbers in those years, 4% are dates. A column may be broken in nearly half of its rows.
_MOSTLY = 0.6


def encoding_of(values: Floats) -> str | None:
    """The encoding under which most of these finite values are plausible dates."""
    if not len(values):
        return None
    for encoding, scale in _DIGITS.items():
        years = values // (1e4 * scale)
        is_date = (years >= _YEARS[0]) & (years <= _YEARS[1]) & np.isfinite(decoded(values, encoding))
        if is_date.mean() > _MOSTLY:
            return encoding
    for encoding, scale in _UNIX_UNITS.items():
        if np.mean((values > _UNIX_RANGE[0] * scale) & (values < _UNIX_RANGE[1] * scale)) > _MOSTLY:
            return encoding
    return None


def is_unix(encoding: str | None) -> bool:
    return encoding in _UNIX_UNITS


def decoded(values: Floats, encoding: str) -> Floats:
    """Seconds since 1970, or NaN where the digits are no date."""
    values = values.astype(float)
    if encoding in _UNIX_UNITS:
        return values / _UNIX_UNITS[encoding]
    is_whole = (values == np.floor(values)) & (values > 0) & (values < 1e8 * _DIGITS[encoding])
    date, clock = np.divmod(np.where(is_whole, values, 0).astype(np.int64), int(_DIGITS[encoding]))
    year, month, day = date // 10_000, date // 100 % 100, date % 100
    hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
    month_start = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    midnight = month_start + (day - 1).astype("timedelta64[D]")
    is_in_month = midnight.astype("datetime64[M]") == month_start
    is_date = is_whole & (month >= 1) & (month <= 12) & is_in_month
    seconds = 3600 * hour + 60 * minute + second
    return np.where(is_date, midnight.astype("datetime64[s]").astype(np.int64) + seconds, np.nan)
