"""Arrays that are read around the HDF5 library have the values that it reads."""

import h5py
import numpy as np
import pytest

from spectrove.io.files import LocalFile
from spectrove.io.hdf5 import open_hdf5

VALUES = np.random.default_rng(0).random((7, 11, 500)).astype(">f4")


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"chunks": (3, 4, 170), "compression": "gzip"},
        {"chunks": (3, 4, 170), "compression": "gzip", "shuffle": True},
        {"chunks": (3, 4, 170), "compression": "lzf", "fletcher32": True},
    ],
)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_any_run_of_rows(tmp_path, storage, axis):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=VALUES, **storage)
    with open_hdf5(LocalFile(tmp_path / "a.h5", "a.h5")) as file:
        for start, stop in [(0, None), (4, 7), (5, 400), (2, 2)]:
            expected = VALUES[(slice(None),) * axis + (slice(start, stop),)]
            np.testing.assert_array_equal(file.array("x").read(axis, start, stop), expected)


def test_single_values_and_attributes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = 2.5
        file.attrs.update(one=[3], names=np.array([b"a", b"b"]), empty=h5py.Empty("f4"))
    with open_hdf5(LocalFile(tmp_path / "a.h5", "a.h5")) as file:
        assert file.array("x").read() == 2.5
        found = [file.attribute(name) for name in ("one", "names", "empty", "absent")]
    assert found == [3, ["a", "b"], None, None]
