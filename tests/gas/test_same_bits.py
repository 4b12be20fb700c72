"""The same values on a CPU with no vector features, and however the rows are cut."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from gas_records import small_recipe
from hypothesis import given
from hypothesis import strategies as st
from plain_cpu import PLAIN_CPU

from spectrove.building.recipes import source

# Signals are kept in float64, where rounding to float32 would hide most differences.
HASH = """
import hashlib, numpy as np
from gas_records import pool_records
from spectrove.building.recipes import source
for name in ("ch4-t1-val-v0", "ch4-t9-val-v1", "ch4-t5-val-v1", "ch4-t4-val-v0", "ch4-ndir-val-v1"):
    split = source(name)
    columns = pool_records(split, len(split.definition.pools) - 1, range(40))
    numbers = b"".join(each.tobytes() for each in columns.values() if each.dtype != object)
    print(hashlib.sha256(numbers).hexdigest())
"""


def test_vector_features_change_no_bit():
    def hashes(changes):
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | changes
        return subprocess.check_output([sys.executable, "-c", HASH], env=env, text=True).split()

    native = hashes({})
    assert len(set(native)) == 5
    assert hashes(PLAIN_CPU) == native


@given(
    st.sampled_from(["vi-da-hard-03", "vi-wms-medium-05", "vi-ndir-hard-15"]),
    st.sampled_from(["spektran", "keyed"]),
    st.booleans(),
    st.integers(0, 12),
)
def test_rows_are_the_same_however_they_are_cut(instrument, seeding, series, cut):
    layout = {"instrument_config": [instrument] * 2}
    if series:
        layout = {"instrument_config": instrument, "mode": "time_series", "n_records": None}
        layout |= {"n_series": 3, "n_scans_per_series": 4, "scan_interval_s": 2}
    split = source(small_recipe(seeding=seeding, **layout))
    parts = split.rows("record", 0, cut), split.rows("record", cut, 12)
    for name, whole in split.rows("record", 0, 12).items():
        np.testing.assert_array_equal(np.concatenate([each[name] for each in parts]), whole)
