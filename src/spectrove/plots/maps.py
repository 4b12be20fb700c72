"""Maps of a field, and of where and when a contract's splits are."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from spectrove.contracts import pins
from spectrove.contracts.contract import SPLITS, BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.lazy import as_dataset
from spectrove.errors import InputError
from spectrove.geo import calendars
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


def split_figure(contract: BenchmarkContract, context: Context) -> Figure:
    """A map at the first time of the test split, and each split's times."""
    contract.part("test")  # Refuses a draft, which has no outputs yet.
    target = next(iter(contract.targets))
    labels = {
        split: as_dataset(pins.open_truth(contract, split, context, contract.track), [target])[
            target
        ]
        for split in SPLITS
        if split in contract.parts
    }
    figure, (where, when) = panels(f"{contract.name}: the split", 2)
    times = {split: calendars.seconds(each.time.values) for split, each in labels.items()}
    moment = times["test"].min()
    for row, (split, values) in enumerate(labels.items()):
        colour, now = _ROLE_COLOURS[split], np.flatnonzero(times[split] == moment)
        if "obs" in values.dims:
            some = values.isel(obs=slice(None, None, -(-len(values) // _MOST_POINTS)))
            where.scatter(some.lon, some.lat, 8, colour)
        elif len(now):
            held = np.where(np.isfinite(values.isel(time=now[0])), 1, np.nan)
            where.pcolormesh(values.lon, values.lat, held, cmap=ListedColormap([colour]))
        when.vlines(np.unique(_drawable(values.time.values)), row - 0.3, row + 0.3, colour)
    title = "all points" if "obs" in labels["test"].dims else "at the first test time"
    where.set(xlabel="longitude", ylabel="latitude", title=title)
    when.set_yticks(range(len(labels)), list(labels))
    when.set_title("times")
    when.tick_params("x", labelrotation=25)
    patches = [Patch(color=_ROLE_COLOURS[split], label=split) for split in labels]
    figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _drawable(times: Any) -> Any:
    """Matplotlib knows no model calendars, so their dates become years."""
    if times.dtype.kind == "M":
        return times
    return [each.year + (each.dayofyr - 1) / 366 for each in np.unique(times)]
