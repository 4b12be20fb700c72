"""Pictures of a dataset: a few of its records, or a map of its first state."""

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
    if generator and (figure := generator.plot(dataset)):
        return figure
    return records_figure(dataset) if "record" in dataset.dims else field_figure(dataset)


def records_figure(dataset: xr.Dataset) -> Figure:
    """A panel for each numeric variable: a few curves, the first image, or a histogram."""
    title = str(dataset.attrs.get("id", "The dataset"))
    drawn = [
        values
        for values in dataset.data_vars.values()
        if "record" in values.dims and values.dtype.kind in "fiu" and values.size
    ]
    if not drawn:
        raise InputError(f"{title} has no numbers to draw. Choose another dataset.")
    drawn = sorted(drawn, key=lambda values: -values.ndim)[:_MOST_PANELS]
    figure, axes = panels(title, len(drawn))
    for axis, variable in zip(axes, drawn, strict=True):
        values = variable.transpose("record", ...)
        if values.ndim == 1:
            column = values[:_MOST_POINTS].to_numpy()
            axis.hist(column[np.isfinite(column)], 40)
            axis.set(xlabel=label(values), ylabel=f"records, of {len(column):,}")
        elif values.ndim == 2:
            along = _axis_of(values)
            axis.plot(along, values[:_CURVES].to_numpy().T, linewidth=0.6)
            axis.set(xlabel=label(along), ylabel=label(values))
        else:
            image = axis.imshow(values[(0,) * (values.ndim - 2)], aspect="auto")
            figure.colorbar(image, ax=axis, label=label(values))
            axis.set(xlabel=values.dims[-1], ylabel=values.dims[-2])
        axis.set_title(plain(values.attrs.get("long_name", "")), fontsize="medium")
    return figure


def _axis_of(curves: xr.DataArray) -> xr.DataArray:
    """The coordinate of the curves' own dimension; with none or several, the index along it."""
    dim = curves.dims[1]
    along = [values for values in curves.coords.values() if values.dims == (dim,)]
    return along[0] if len(along) == 1 else curves[dim]


def field_figure(dataset: xr.Dataset) -> Figure:
    """The first state of each gridded variable, and each variable at points."""
    title = str(dataset.attrs.get("id", "The dataset"))
    drawn = [values for values in dataset.data_vars.values() if _lon_and_lat(values, dataset)]
    if not drawn:
        raise InputError(f"{title} has nothing with a latitude and longitude to draw.")
    figure, axes = panels(title, len(drawn), columns=2)
    for axis, values in zip(axes, drawn, strict=True):
        lon, lat = (dataset[name] for name in _lon_and_lat(values, dataset))
        if lon.dims == lat.dims:
            some = slice(_MOST_POINTS)
            image = axis.scatter(lon[some], lat[some], 8, values[some])
        else:
            first = values.isel({dim: 0 for dim in values.dims if dim not in ("lat", "lon")})
            image = axis.pcolormesh(lon, lat, first)
        figure.colorbar(image, ax=axis, label=label(values))
        axis.set(xlabel="longitude", ylabel="latitude")
    return figure


def _lon_and_lat(values: xr.DataArray, dataset: xr.Dataset) -> list[str]:
    """The names of a variable's longitude and latitude, if it has them."""
    for prefix in (f"{values.name}_", ""):
        names = [f"{prefix}lon", f"{prefix}lat"]
        if all(name in dataset and set(dataset[name].dims) <= set(values.dims) for name in names):
            return names
    return []
