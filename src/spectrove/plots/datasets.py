"""Pictures of a dataset: a few of its records, or a map of its first state."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from spectrove.building.generator import generator_of
from spectrove.errors import InputError
from spectrove.plots.style import label, panels, plain

_CURVES = 6
_MOST_PANELS = 12
_MOST_POINTS = 50_000


def dataset_figure(dataset: xr.Dataset) -> Figure:
    """The picture that the dataset's generator draws, or else a general one."""
    description = dataset.encoding.get("description")
    generator = generator_of(description) if description else None
    return (generator and generator.plot(dataset)) or variables_figure(dataset)


def variables_figure(dataset: xr.Dataset) -> Figure:
    """A panel for each numeric variable: a map, an image, a few curves or a histogram."""
    title = str(dataset.attrs.get("id", "The dataset"))
    drawn = [v for v in dataset.data_vars.values() if v.dtype.kind in "fiu" and v.ndim and v.size]
    records = [values.transpose("record", ...) for values in drawn if "record" in values.dims]
    maps = [] if records else [values for values in drawn if _lon_and_lat(values, dataset)]
    drawn = sorted(records or maps or drawn, key=lambda values: -values.ndim)[:_MOST_PANELS]
    if not drawn:
        raise InputError(f"{title} has no numbers to draw. Choose another dataset.")
    figure, axes = panels(title, len(drawn), columns=2 if maps else 3)
    for axis, values in zip(axes, drawn, strict=True):
        image = _map(axis, values, *_lon_and_lat(values, dataset)) if maps else _rows(axis, values)
        if image is not None:
            figure.colorbar(image, ax=axis, label=label(values))
        axis.set_title(plain(values.attrs.get("long_name", "")), fontsize="medium")
    return figure


def _rows(axis: Any, values: xr.DataArray) -> Any:
    """Draw the first rows of a variable. Only an image is returned, since it needs a colour bar."""
    if values.ndim > 2:
        axis.set(xlabel=values.dims[-1], ylabel=values.dims[-2])
        return axis.imshow(values[(0,) * (values.ndim - 2)], aspect="auto")
    if values.ndim == 2:
        coordinates = [along for along in values.coords.values() if along.dims == values.dims[1:]]
        along = coordinates[0] if len(coordinates) == 1 else values[values.dims[1]]
        axis.plot(along, values[:_CURVES].to_numpy().T, linewidth=0.6)
        axis.set(xlabel=label(along), ylabel=label(values))
    else:
        column = values[:_MOST_POINTS].to_numpy()
        axis.hist(column[np.isfinite(column)], 40)
        axis.set(xlabel=label(values), ylabel=f"records, of {len(column):,}")
    return None


def _map(axis: Any, values: xr.DataArray, lon: xr.DataArray, lat: xr.DataArray) -> Any:
    """Draw the first state of a variable on a grid or at points."""
    first = values.isel({dim: 0 for dim in values.dims if dim not in (*lat.dims, *lon.dims)})
    axis.set(xlabel="longitude", ylabel="latitude")
    if lon.dims == lat.dims:
        return axis.scatter(lon[:_MOST_POINTS], lat[:_MOST_POINTS], 8, first[:_MOST_POINTS])
    return axis.pcolormesh(lon, lat, first.transpose(*lat.dims, *lon.dims))


def _lon_and_lat(values: xr.DataArray, dataset: xr.Dataset) -> list[xr.DataArray]:
    """A variable's longitude and latitude, if it has them."""
    for prefix in (f"{values.name}_", ""):
        found = [dataset[name] for name in (f"{prefix}lon", f"{prefix}lat") if name in dataset]
        if len(found) == 2 and all(x.ndim and set(x.dims) <= set(values.dims) for x in found):
            return found
    return []
