"""Maps of a field, and of where and when a contract's splits are."""

import xarray as xr
from matplotlib.figure import Figure

from spectrove.contracts.contract import SPLITS
from spectrove.errors import InputError
from spectrove.plots.style import COLOURS, label, panels

_ROLE_COLOURS = dict(zip(SPLITS, (COLOURS[5], COLOURS[4], COLOURS[1]), strict=True))
_MOST_POINTS = 50_000


def field_figure(dataset: xr.Dataset, title: str) -> Figure:
    """The first state of each gridded variable, and each variable at points."""
    drawn = [each for each in dataset.data_vars.values() if _axes_of(each, dataset)]
    if not drawn:
        raise InputError(f"{title} has nothing with a latitude and longitude to draw.")
    figure, axes = panels(title, len(drawn), columns=2)
    for axis, values in zip(axes, drawn, strict=True):
        lon, lat = (dataset[name] for name in _axes_of(values, dataset))
        if lon.dims == lat.dims:
            some = slice(_MOST_POINTS)
            image = axis.scatter(lon[some], lat[some], 8, values[some])
        else:
            first = values.isel({dim: 0 for dim in values.dims if dim not in ("lat", "lon")})
            image = axis.pcolormesh(lon, lat, first)
        figure.colorbar(image, ax=axis, label=label(values))
        axis.set(xlabel="longitude", ylabel="latitude")
    return figure


def _axes_of(values: xr.DataArray, dataset: xr.Dataset) -> list[str]:
    """The names of a variable's longitude and latitude, if it has them."""
    for prefix in (f"{values.name}_", ""):
        names = [f"{prefix}lon", f"{prefix}lat"]
        if all(name in dataset and set(dataset[name].dims) <= set(values.dims) for name in names):
            return names
    return []
