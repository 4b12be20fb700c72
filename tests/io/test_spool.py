"""Arrays in temporary files."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spectrove.io.spool import Spool, spool_blocks


@pytest.mark.parametrize("width", [3, 100_000])
def test_a_spool_is_indexed_like_the_array_that_was_written(width):
    values = np.random.default_rng(0).random((10, 2, width))
    spool = spool_blocks({"x": values[start : start + 4]} for start in range(0, 10, 4))["x"]
    assert spool.shape == values.shape
    for key in (3, -1, np.s_[2:7], np.s_[8:99], np.s_[:0], np.s_[::3, 1], np.s_[4, :, 1:]):
        np.testing.assert_array_equal(spool[key], values[key], strict=True)
    np.testing.assert_array_equal(spool.take([7, 0]), values[[7, 0]])
    with pytest.raises(ValueError, match="shape"):
        spool.append(values[:, 0])


def test_threads_put_records_in_any_order():
    rows = np.zeros(400, [("id", "i8"), ("spectrum", "f4", (5000,))])
    rows["id"] = np.arange(400)
    spool, order = Spool(rows.dtype), np.random.default_rng(0).permutation(400)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda part: spool.put(part, rows[part]), np.split(order, 20)))
    np.testing.assert_array_equal(spool[:], rows)
