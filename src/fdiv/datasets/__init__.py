"""Data that ships with fdiv."""

from importlib.resources import files

import numpy as np

from fdiv._core.arrays import Floats, Integers

__all__ = ["load_japanese_vowels"]


def load_japanese_vowels() -> tuple[list[Floats], Integers]:
    """The training split of Japanese Vowels: 270 utterances by 9 speakers.

    By M. Kudo, J. Toyama and M. Shimbo (1999), UCI Machine Learning Repository,
    doi 10.24432/C5NS47, under CC BY 4.0.

    Returns:
        The utterances, each an array of frames in time order by 12 LPC cepstrum coefficients,
        and the speaker of each, from 1 to 9.

    Examples:
        >>> import fdiv
        >>> sets, speakers = fdiv.datasets.load_japanese_vowels()
        >>> len(sets), sets[0].shape[1]
        (270, 12)
    """
    with (files(__name__) / "japanese_vowels.csv").open() as file:
        table = np.loadtxt(file, delimiter=",", skiprows=1)
    _, starts = np.unique(table[:, 0], return_index=True)
    return np.split(table[:, 2:].copy(), starts[1:]), table[starts, 1].astype(int)
