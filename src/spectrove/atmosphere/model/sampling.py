"""A table's parameters, on a Latin hypercube, and its surface."""

import numpy as np

from spectrove.atmosphere.model.definition import Definition, Surface
from spectrove.numerics.compiling import Floats
from spectrove.numerics.elementary import exp_each
from spectrove.numerics.streams import Streams, permuted


def latin_hypercube(definition: Definition) -> dict[str, Floats]:
    """Each parameter has one sample in each of as many equal steps as there are records."""
    box, count = definition.sampled, definition.n_records
    key, rows = f"{definition.dataset_id}/{definition.master_seed}/".encode(), np.arange(count)
    steps = np.array([permuted(rows, count, key + name.encode()) for name in box])
    jitter = Streams.keyed(key, rows).uniforms(len(box)).T
    low, high = np.transpose(list(box.values()))[:, :, None]
    values = low + (high - low) * ((steps + jitter) / count)
    if definition.extrapolate:
        least, most = np.transpose([definition.parameters[name] for name in box])[:, :, None]
        _move_outside(values, least, most)
        # A very small table may have had too few values to trade. Those left go to a far corner.
        inside = ((least <= values) & (values <= most)).all(axis=0)
        values[:, inside] = np.where(high > most, high, low)
    return dict(zip(box, values, strict=True))


def _move_outside(values: Floats, least: Floats, most: Floats) -> None:
    """Samples inside the box trade a value with samples that are outside it in two ways."""
    for parameter, row in enumerate(values):
        outside = (values < least) | (values > most)
        ways = outside.sum(axis=0)
        takers, givers = np.flatnonzero(ways == 0), np.flatnonzero(outside[parameter] & (ways > 1))
        # The parameters share the work, so that none stands out among the samples that moved.
        trades = min(-(-2 * len(takers) // (len(values) - parameter)), len(takers), len(givers))
        takers, givers = takers[:trades], givers[:trades]
        row[takers], row[givers] = row[givers], row[takers]


def reflectance(surface: Surface, wavelength_nm: Floats) -> Floats:
    total = np.full(len(wavelength_nm), surface.base)
    for feature in surface.features:
        x = (wavelength_nm - feature.centre_nm) / feature.width_nm
        shape = 1 / (1 + exp_each(-x)) if feature.shape == "edge" else exp_each(-x * x / 2)
        total += feature.height * shape
    return total
