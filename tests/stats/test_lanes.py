"""Lanes, and totals carried in pieces, against NumPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftd.stats import pieces
from driftd.stats.lanes import LANES, above, filled, load, store, total


@numba.njit
def work(source, target, start, stop):
    x = load(source, 1, start, stop)
    store(target, 1, start, stop, min(max(abs(round(x * 0.5)) + x - 1, -3), x * x))
    return total(x), above(x, filled(source[0, 0]), 5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(seed=st.integers(0, 999), start=st.integers(0, 20), stop=st.integers(0, 20))
def test_lanes_compute_as_numpy_does_and_keep_to_their_columns(dtype, seed, start, stop):
    source, columns = np.random.default_rng(seed).integers(-9, 9, (3, 20)).astype(dtype), slice(start, stop)
    x = source[1, columns][:LANES].copy()
    source[:], target = np.nan, np.full((3, 20), 77, dtype)
    source[0, 0], source[1, columns][:LANES], expected = 2, x, target.copy()
    expected[1, columns][:LANES] = np.minimum(np.maximum(np.abs(np.rint(x * 0.5)) + x - 1, -3), x * x)
    assert work(source, target, start, stop) == (x.sum(), np.count_nonzero(x[:5] > 2))
    assert np.array_equal(target, expected)


@given(st.lists(st.sampled_from([0, 1, 8, 255, 256, 257, 3000]), max_size=12), st.sampled_from([64, 2**19]))
def test_totals_are_exact_for_runs_of_any_length(runs, at_once):
    def sum_pieces(rows, bounds, sums):
        for index in range(len(sums)):
            sums[index] = rows[bounds[index] : bounds[index + 1]].sum(axis=0, dtype=np.float32)

    edges = np.cumsum([5, *runs])
    x = np.random.default_rng(0).integers(2**15, 2**16, (edges[-1], 3)).astype(np.float32)
    totals = np.full((len(edges), 4), 2.0**40)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "_AT_ONCE", at_once)
        pieces.accumulate(sum_pieces, x, edges, totals, 3)
    assert np.array_equal(totals - 2.0**40, [[*x[5:edge].sum(axis=0, dtype=float), 0] for edge in edges])
