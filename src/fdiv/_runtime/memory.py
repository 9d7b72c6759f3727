"""Refuses a job whose result cannot fit in memory, before any of it is done."""

from fdiv._core.notices import InputError


class TooLarge(MemoryError, InputError):
    """A MemoryError, and also bad input."""


def check_matrix_fits(rows: int, columns: int, copies: float, way_round: str) -> None:
    """`copies` is the work's peak, in float64 matrices of this shape."""
    size = 8 * rows * columns
    if size * copies < 2**28:
        return
    import psutil

    if size * copies > (free := psutil.virtual_memory().available):
        raise TooLarge(
            f"A {rows:,} × {columns:,} matrix takes {size / 1e9:,.1f} GB, and working on it {size * copies / 1e9:,.1f} "
            f"GB, but only {free / 1e9:,.1f} GB of memory is free. {way_round}"
        )
