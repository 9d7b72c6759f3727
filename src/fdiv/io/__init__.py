"""Files to tables, and results to files, just as the command line reads and writes them."""

from functools import partial as _partial
from typing import TYPE_CHECKING as _TYPE_CHECKING

from fdiv._core.lazy import load as _load

_HOMES = {
    "Feed": "feeds.feed",
    "Reading": "io.reading",
    "connect": "io.scheduler",
    "open_table": "io.reading",
    "read_batches": "feeds.feed",
    "read_reference": "feeds.feed",
    "read_samples": "io.reading",
    "read_sets": "io.reading",
    "read_table": "io.reading",
    "write_labels": "io.writing",
    "write_matrix": "io.writing",
}

if _TYPE_CHECKING:
    from fdiv.feeds.feed import Feed as Feed
    from fdiv.feeds.feed import read_batches as read_batches
    from fdiv.feeds.feed import read_reference as read_reference
    from fdiv.io.reading import Reading as Reading
    from fdiv.io.reading import open_table as open_table
    from fdiv.io.reading import read_samples as read_samples
    from fdiv.io.reading import read_sets as read_sets
    from fdiv.io.reading import read_table as read_table
    from fdiv.io.scheduler import connect as connect
    from fdiv.io.writing import write_labels as write_labels
    from fdiv.io.writing import write_matrix as write_matrix
else:
    __all__ = list(_HOMES)
    __getattr__ = _partial(_load, __name__, _HOMES)
