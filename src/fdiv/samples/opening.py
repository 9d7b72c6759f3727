"""Opens one side of a comparison."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from fdiv.densities.models.adapters import is_model
from fdiv.io.opening import open_table
from fdiv.tables.values.table import Table


def open_compared(data: Any, name: str) -> Any:
    """A `Table`, a `Source` or a `Profile`; or a model, as it is."""
    if isinstance(data, Table | np.ndarray | list | tuple):
        # Those who pass only arrays do not wait for Arrow to load.
        return open_table(data, name)

    if is_model(data):
        return data

    from fdiv.profiles.profile import UNNAMED, Profile

    if isinstance(data, Profile):
        return replace(data, name=name) if data.name == UNNAMED else data
    if isinstance(data, str | os.PathLike) and Profile.is_saved(data):
        return Profile.load(data)
    return open_table(data, name)
