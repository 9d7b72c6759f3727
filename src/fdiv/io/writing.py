"""The public writers. Each writes its file whole or not at all, and keeps names from running as formulas."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from fdiv._core.arrays import Floats
from fdiv._core.text import printable
from fdiv._runtime.output import write_array, write_csv, write_rows


def write_matrix(file: str | os.PathLike[str] | IO[str], names: Sequence[str], matrix: Floats) -> None:
    """Save the distances between sets as CSV, TSV or NPY, by the path's ending, or as CSV to an open text file.

    Examples:
        >>> import sys, numpy as np, fdiv
        >>> fdiv.io.write_matrix(sys.stdout, ["a", "b"], 1 - np.eye(2))
        set,a,b
        a,0.0,1.0
        b,1.0,0.0
    """
    if not isinstance(file, str | os.PathLike):
        # It may be a terminal.
        write_rows(file, _rows([printable(name) for name in names], matrix), ",", "\n")
    elif Path(file).suffix.lower() == ".npy":
        write_array(Path(file), matrix)
    else:
        write_csv(Path(file), _rows(names, matrix))


def write_labels(path: str | os.PathLike[str], labels: Mapping[str, int]) -> None:
    """Save each set's cluster as CSV or TSV.

    Examples:
        >>> import pathlib, fdiv
        >>> fdiv.io.write_labels("clusters.csv", {"a": 0, "b": 1})
        >>> pathlib.Path("clusters.csv").read_text().split()
        ['set,cluster', 'a,0', 'b,1']
    """
    write_csv(Path(path), [("set", "cluster"), *labels.items()])


def _rows(names: Sequence[str], matrix: Floats) -> Iterator[list[Any]]:
    # The corner must not repeat the name of a set.
    yield ["" if "set" in names else "set", *names]
    for name, row in zip(names, matrix, strict=True):
        yield [name, *row.tolist()]
