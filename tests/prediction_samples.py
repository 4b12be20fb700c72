"""Small expectations of each kind, with values to match."""

import numpy as np

from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.scoring.predictions.datatypes import Coordinate, Expected, VariableSpec
from spectrove.scoring.predictions.reader import open_predictions

IDS = np.array([f"id-{row * 7 % 23:02}" for row in range(23)], dtype=object)
_BY_ID = {"record_id": Coordinate(("record",), IDS)}
WAVELENGTHS = np.linspace(400, 2500, 11)

SCALARS = Expected(
    {"ch4_ppm": VariableSpec(("record",), "ppm"), "h2o_ppm": VariableSpec(("record",), "ppm")},
    {"record": 23},
    _BY_ID,
)
SPECTRA = Expected(
    {"absorbance_clean": VariableSpec(("record", "sample"))}, {"record": 23, "sample": 40}, _BY_ID
)
TABLES = Expected(
    {name: VariableSpec(each.dims, each.units) for name, each in FUNCTIONS.items()},
    {"record": 23, "wavelength": 11},
    {**_BY_ID, "wavelength": Coordinate(("wavelength",), WAVELENGTHS)},
)
GRID = Expected(
    {"sst": VariableSpec(("time", "lat", "lon"), "K")},
    {"time": 5, "lat": 3, "lon": 4},
    {
        "time": Coordinate(("time",), 86400 * np.arange(5), {"units": "seconds since 1970-01-01"}),
        "lat": Coordinate(("lat",), np.arange(3.0)),
        "lon": Coordinate(("lon",), np.arange(4.0)),
    },
)


def values_for(expected):
    rng = np.random.default_rng(1)
    return {name: rng.random(expected.shape(name), np.float32) for name in expected.variables}


def read_all(source, expected, step=7, **options):
    """The opened predictions, and their values, read in runs that fit no chunk."""
    with open_predictions(source, expected, **options) as found:
        starts = range(0, found.sizes[expected.dim], step)
        blocks = [found.read({expected.dim: slice(at, at + step)}) for at in starts]
        return found, {name: np.concatenate([each[name] for each in blocks]) for name in blocks[0]}


def assert_holds(source, expected, values, **options):
    found, read = read_all(source, expected, **options)
    order = slice(None) if found.ids is None else [found.ids.index(each) for each in IDS]
    assert read.keys() == values.keys()
    for name in values:
        np.testing.assert_array_equal(read[name][order], values[name])
    return found
