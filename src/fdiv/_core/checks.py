"""Checks on users' arguments."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from fdiv._core.arrays import Seed
from fdiv._core.notices import InputError
from fdiv._core.text import first_few

# Any fixed number would do: it only has to be one that a user is unlikely to seed with.
_SALT = int.from_bytes(b"fdiv")


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise InputError(f"{argument} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(argument: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{argument} must be a whole number, at least {least}; got {value!r}.")


def check_type(argument: str, value: object, kind: type, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{argument} must be {wanted}; got a {type(value).__name__}.")


def check_width(width: object) -> None:
    if width is not None and not (isinstance(width, Real) and 0 < float(width) < np.inf):
        raise InputError(f"width must be a positive number, or None; got {width!r}.")


def check_priors(priors: Any) -> tuple[float, float]:
    try:
        low, high = map(float, priors)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= low < high <= 1:
        raise InputError(f"priors must be a pair (low, high) with 0 <= low < high <= 1; got {priors!r}.")
    return low, high


def generator(rng: Seed) -> np.random.Generator:
    """Without a seed, results are the same on every call."""
    try:
        return np.random.default_rng(0 if rng is None else rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a whole number from 0, a NumPy generator or None; got {rng!r}.") from None


def salted(rng: np.random.Generator) -> np.random.Generator:
    """A stream of fdiv's own. The user's data may have been drawn from the same seed, and must not choose its folds."""
    return np.random.default_rng(np.random.SeedSequence([_SALT, *rng.integers(2**63, size=2).tolist()]))


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    return first_few([repr(name) for name in names], most)


def as_name(value: object) -> str:
    """A name as the catalogues spell it, whatever its letter case. Anything but text matches none."""
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else ""
