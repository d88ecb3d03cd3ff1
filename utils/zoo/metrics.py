"""How close an output is to its reference."""

import math

import numpy as np
from numpy.typing import ArrayLike


def sqnr_db(actual: ArrayLike, expected: ArrayLike) -> float:
    """The ratio of signal to error in decibels: infinite if they are equal, and NaN if either holds a NaN."""
    signal = np.asarray(expected, np.float64)
    noise = np.square(np.asarray(actual, np.float64) - signal).sum()
    with np.errstate(divide="ignore"):
        return math.inf if noise == 0 else float(10 * np.log10(np.square(signal).sum() / noise))


def top1_agreement(actual: ArrayLike, expected: ArrayLike) -> float:
    """The fraction of rows that rank the same class first."""
    return float(np.mean(np.argmax(actual, -1) == np.argmax(expected, -1)))
