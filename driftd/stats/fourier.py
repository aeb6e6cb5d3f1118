"""Random Fourier features (Rahimi and Recht, 2007).

With R frequencies w drawn from a kernel's spectrum, the features [cos(w.x), sin(w.x)] / sqrt(R) have that kernel as
their expected inner product, so MMD² is the squared distance between two means of features. Frequencies here are for
exp(-|x - y|² / 2): divide them by the bandwidth.

Features are whole multiples of 1 / UNIT, so their sums are exact in any order and over any length of time.
"""

import numpy as np
from scipy.special import chdtri, ndtri

from driftd.stats.jit import jit
from driftd.stats.lanes import LANES, filled, load, prefetch, store
from driftd.stats.pieces import accumulate

UNIT = 2.0**14
_AHEAD = 16  # rows; phases are read in strips, which the processor does not foresee

_GRID = np.cos(np.pi * (np.arange(64) + 0.5) / 128) / 2
_SIN = tuple(np.polyfit(_GRID**2, UNIT * np.sin(2 * np.pi * _GRID) / _GRID, 4).astype(np.float32))
_COS = tuple(np.polyfit(_GRID**2, UNIT * np.cos(2 * np.pi * _GRID), 4).astype(np.float32))


def gaussian_frequencies(rng: np.random.Generator, dimension: int, count: int) -> np.ndarray:
    """Shape (dimension, count). Orthogonal directions and stratified lengths lower the kernel's error."""
    shares = (rng.permutation(count) + rng.uniform(1e-9, 1, count)) / count
    if dimension == 1:
        return np.asarray(ndtri(shares / 2)[None])
    width = min(dimension, count)
    frames = np.linalg.qr(rng.normal(size=(-(-count // width), dimension, width)))[0]
    directions = np.concatenate(list(frames), axis=1)[:, :count]
    return np.asarray(directions * np.sqrt(chdtri(dimension, shares)))


def fourier_sums(x: np.ndarray, frequencies: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each run of rows x[edges[i]:edges[i + 1]], the sums of the R cosines and then of the R sines."""
    totals, turns = np.zeros((len(edges), 2 * frequencies.shape[1])), (frequencies / (2 * np.pi)).astype(np.float32)

    def sum_pieces(rows: np.ndarray, bounds: np.ndarray, sums: np.ndarray) -> None:
        sum_waves(rows @ turns, 0, turns.shape[1], bounds, sums)

    accumulate(sum_pieces, np.asarray(x, np.float32), edges, totals, totals.shape[1])
    return np.diff(totals, axis=0) / UNIT


def fourier_features(x: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """One row of features, of length 1, for each row of x."""
    return np.asarray(fourier_sums(x, frequencies, np.arange(len(x) + 1)) / np.sqrt(frequencies.shape[1]))


@jit
def sum_waves(phases: np.ndarray, start: int, stop: int, bounds: np.ndarray, sums: np.ndarray) -> None:
    """For these columns of phases, in turns: each piece's sums of cosines and then of sines, from column 2 * start."""
    for piece in range(len(sums)):
        for k in range(start, stop, LANES):
            cosines = sines = filled(np.float32(0))
            for row in range(bounds[piece], bounds[piece + 1]):
                prefetch(phases, row + _AHEAD, k)
                phase = load(phases, row, k, stop)
                t = phase - round(phase)
                s = t * t
                cosines += round((((s * _COS[0] + _COS[1]) * s + _COS[2]) * s + _COS[3]) * s + _COS[4])
                sines += round(((((s * _SIN[0] + _SIN[1]) * s + _SIN[2]) * s + _SIN[3]) * s + _SIN[4]) * t)
            store(sums, piece, start + k, start + stop, cosines)
            store(sums, piece, stop + k, 2 * stop, sines)
