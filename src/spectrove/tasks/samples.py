"""A small invented ocean, on which every template runs."""

import numpy as np
import xarray as xr

from spectrove.array_types import Floats
from spectrove.errors import wrong_type

_TIMES = np.arange("2001-01", "2017-01", dtype="datetime64[M]").astype("datetime64[s]")
_WAVES = 40
_MEMORY = 0.8
_CELSIUS = {"standard_name": "sea_surface_temperature", "units": "degC"}


def sample_files(seed: int = 0) -> dict[str, xr.Dataset]:
    """Invented monthly sea temperatures across the date line, from 2001 to 2016.

    Args:
        seed: Each seed gives another ocean.

    Returns:
        Datasets by file name: the grids `analysis.nc`, `first-guess.nc` and `reanalysis.nc`, and
        the stations `moorings.nc` and `buoys.nc`.

    >>> sample_files()["analysis.nc"].sst.shape
    (192, 12, 24)
    """
    if not isinstance(seed, int | np.integer):
        raise wrong_type("seed", seed, "a whole number")
    random = np.random.RandomState(seed)
    north, east = random.normal(0, 0.2, (2, _WAVES))
    phase = random.uniform(0, 2 * np.pi, _WAVES)
    amplitudes = random.normal(0, np.sqrt(2 / _WAVES), (len(_TIMES), _WAVES))
    for month in range(1, len(_TIMES)):
        amplitudes[month] *= np.sqrt(1 - _MEMORY**2)
        amplitudes[month] += _MEMORY * amplitudes[month - 1]

    def observe(lat: Floats, lon: Floats, noise: float) -> Floats:
        waves = np.cos(np.multiply.outer(lat, north) + np.multiply.outer(lon, east) + phase)
        season = np.multiply.outer(np.cos(np.arange(len(_TIMES)) * np.pi / 6), lat / 8)
        exact = 28 - lat**2 / 40 + season + np.tensordot(amplitudes, waves, (1, -1))
        return np.asarray(np.round(exact + random.normal(0, noise, exact.shape), 2))

    def grid(step: int, noise: float) -> xr.Dataset:
        lat, lon = np.arange(-12 + step / 2, 12, step), np.arange(160 + step / 2, 208, step)
        values = observe(lat[:, None], lon, noise)
        values[:, (lat < -8)[:, None] & (lon < 168)] = np.nan  # Land.
        return xr.Dataset(
            {"sst": (("time", "lat", "lon"), values, _CELSIUS)},
            {"time": _TIMES, "lat": lat, "lon": lon},
        )

    def network(name: str, count: int) -> xr.Dataset:
        lat, lon = np.round(random.uniform((-8, 162), (10, 206), (count, 2)), 2).T
        ids = [f"{name}-{number + 1}" for number in range(count)]
        return xr.Dataset(
            {"sst": (("time", "station"), observe(lat, lon, 0.2), _CELSIUS)},
            {"time": _TIMES, "lat": ("station", lat), "lon": ("station", lon), "station": ids},
        )

    return {
        "analysis.nc": grid(2, 0.1),
        "first-guess.nc": grid(2, 0.3).shift(time=1),
        "reanalysis.nc": grid(4, 0.05),
        "moorings.nc": network("mooring", 15),
        "buoys.nc": network("buoy", 40),
    }
