"""Non-dispersive infrared: a thermal source, seen through an active and a reference filter."""

import math
from collections.abc import Mapping

import numpy as np

from spectrove.array_types import Floats
from spectrove.datasets.schema import Columns
from spectrove.errors import InputError
from spectrove.gas.simulation.definition import FILTER_POINTS
from spectrove.gas.simulation.parameters import Parameters
from spectrove.gas.variable_names import DATA_SHEET, FILTER_SHAPES
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import exp
from spectrove.numerics.molecules import LIGHT_SPEED, PLANCK, SECOND_RADIATION
from spectrove.numerics.streams import Streams
from spectrove.numerics.voigt import add_profiles

_Sheet = Mapping[str, Floats]
_FOUR_LN2 = 2.772588722239781
_NO_GAS = np.empty((1, 0, 4))


def signals(parameters: Parameters, profiles: Floats, noise: Streams, points: int) -> Columns:
    """Each record's data sheet, its two channels, and their ratio with and without noise."""
    sheet: Columns = {name: parameters[key] for name, key in DATA_SHEET.items()}
    sheet["filter_shape"] = np.array(FILTER_SHAPES)[parameters["filters.shape"].astype(int)]
    drift = parameters["source.temperature_drift_K_per_s"] * parameters.time
    drifted = sheet | {"source_temperature_K": sheet["source_temperature_K"] + drift}
    clean = _channels(drifted, profiles, points)
    if not (clean[:, 1] > 0).all():
        raise InputError(
            f"The reference filter passes no light at any of the {points} wavenumbers that "
            "span both filters. Widen filters.reference_fwhm_cm1, or bring the filters closer."
        )
    fluctuation = parameters["source.intensity_fluctuation_rel"][:, None]
    white = parameters["detector.white_noise_rel"][:, None]
    noisy = clean * (1 + fluctuation * noise.normals(1, where=fluctuation[:, 0] > 0))
    active, reference = (noisy + white * noise.normals(2, where=white[:, 0] > 0)).T
    return sheet | {
        "active_channel": active,
        "reference_channel": reference,
        "ratio": active / reference,
        "ratio_clean": clean[:, 0] / clean[:, 1],
    }


def clean_ratio(sheet: _Sheet, profiles: Floats = _NO_GAS, points: int | None = None) -> Floats:
    """Active over reference, without noise, for each record of a data sheet.

    `sheet` holds a dataset's six data-sheet variables. `profiles` come from
    `effects.gas_profiles`; without them there is no gas. `points` is the dataset's
    attribute `filter_points`, if it has one.
    """
    channels = _channels(sheet, profiles, points or FILTER_POINTS)
    return channels[:, 0] / channels[:, 1]


def _channels(sheet: _Sheet, profiles: Floats, points: int) -> Floats:
    tophat = sheet["filter_shape"] == "tophat"
    settings = np.column_stack([*(sheet[name] for name in DATA_SHEET), tophat]).astype(np.float64)
    profiles = np.broadcast_to(profiles, (len(settings), *profiles.shape[1:])).copy()
    channels = np.empty((len(settings), 2))
    _integrate(settings, profiles, points, channels)
    return channels


@kernel
def _integrate(settings: Floats, profiles: Floats, points: int, channels: Floats) -> None:
    grid, light, passed = np.empty(points), np.empty(points), np.empty(points)
    for record in range(len(settings)):
        active, active_width, reference, reference_width, kelvin, tophat = settings[record]
        low = min(active - 3 * active_width, reference - 3 * reference_width)
        high = max(active + 3 * active_width, reference + 3 * reference_width)
        step = (high - low) / (points - 1)
        for i in range(points):
            grid[i], light[i] = i * step + low, 0.0
        add_profiles(light, grid, profiles[record], math.inf)
        for i in range(points):
            light[i] = _planck(grid[i], kelvin) * exp(-light[i])
        for channel in range(2):
            centre, width = (reference, reference_width) if channel else (active, active_width)
            for i in range(points):
                offset = grid[i] - centre
                gaussian = exp(-_FOUR_LN2 / (width * width) * offset * offset)
                flat = 1.0 if abs(offset) <= width / 2 else 0.0
                passed[i] = light[i] * (flat if tophat else gaussian)
            total = 0.0
            for i in range(points - 1):
                total += (grid[i + 1] - grid[i]) * (passed[i] + passed[i + 1])
            channels[record, channel] = total / 2


@inlined
def _planck(wavenumber: float, kelvin: float) -> float:
    cube = wavenumber * wavenumber * wavenumber
    excess = exp(SECOND_RADIATION / kelvin * wavenumber) - 1.0
    return 2 * PLANCK * LIGHT_SPEED * LIGHT_SPEED * cube / excess
