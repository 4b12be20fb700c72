"""Pictures of a few records of a dataset."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.errors import InputError
from spectrove.plots.maps import field_figure
from spectrove.plots.style import label, panels, plain

_LOOKED_AT = 96
_DRAWN = 6
_MOST_PANELS = 6


def dataset_figure(dataset: xr.Dataset) -> Figure:
    """Draw what suits the dataset. Rows are stored shuffled, so the first are a fair sample."""
    title = str(dataset.attrs.get("id", ""))
    if "record" not in dataset.dims:
        return field_figure(dataset, title)
    if set(FUNCTIONS) <= set(dataset.data_vars):
        return _functions(dataset.isel(record=slice(_DRAWN)), title)
    signals = [name for name, each in dataset.data_vars.items() if "sample" in each.dims]
    if signals and "series" in dataset:
        return _drift(dataset, str(signals[0]), title)
    if signals:
        return _scans(dataset.isel(record=slice(_LOOKED_AT)).load(), str(signals[0]), title)
    return _histograms(dataset, title)


def _functions(dataset: xr.Dataset, title: str) -> Figure:
    figure, axes = panels(title, len(FUNCTIONS), sharex=True)
    for axis, name in zip(axes, FUNCTIONS, strict=True):
        axis.plot(dataset.wavelength, dataset[name].values.T, linewidth=0.5)
        axis.set_ylabel(label(dataset[name]))
        axis.set_title(plain(dataset[name].attrs.get("long_name", "")), fontsize="medium")
    for axis in axes[-3:]:
        axis.set_xlabel(label(dataset.wavelength))
    return figure


def _scans(dataset: xr.Dataset, signal: str, title: str) -> Figure:
    if signal.startswith("demod"):
        # The lock-in filter's transient at each end would dwarf the signal.
        samples = dataset.sizes["sample"]
        dataset = dataset.assign_coords(sample=range(samples))
        dataset = dataset.isel(sample=slice(samples // 6, -samples // 6))
    groups = list(dataset.groupby("instrument")) if "instrument" in dataset else [("", dataset)]
    figure, axes = panels(title, len(groups[:_MOST_PANELS]), sharey=True)
    shade = next((name for name in ("concentration_ppm", "ch4_ppm") if name in dataset), None)
    colours = _colour_scale(figure, axes, dataset[shade]) if shade else None
    for axis, (instrument, records) in zip(axes, groups, strict=False):
        if shade:
            records = records.sortby(shade)
        spread = np.unique(np.linspace(0, records.sizes["record"] - 1, _DRAWN).astype(int))
        for row in spread:
            colour = colours.to_rgba(float(records[shade][row])) if colours else None
            axis.plot(records.sample, records[signal][row], linewidth=0.9, color=colour)
        axis.set(title=plain(str(instrument)), xlabel="sample")
    axes[0].set_ylabel(label(dataset[signal]))
    return figure


def _colour_scale(figure: Figure, axes: list[Any], values: xr.DataArray) -> Any:
    from matplotlib.cm import ScalarMappable

    low, high = float(values.min()), float(values.max())
    if not 0 < low < high:
        return None
    scale = ScalarMappable(LogNorm(low, high), "viridis")
    figure.colorbar(scale, ax=axes, label=label(values), pad=0.01)
    return scale


def _drift(dataset: xr.Dataset, signal: str, title: str) -> Figure:
    series = dataset.series.values
    first = dataset.isel(record=slice(int(np.argmax(series != series[0])) or None)).load()
    scans = first[signal].values
    labelled = "concentration_ppm" in first
    figure, axes = panels(f"{title}, one series", 2 + labelled)
    axes[0].plot(scans[0], linewidth=0.9)
    axes[0].set(title="first scan", xlabel="sample", ylabel=label(first[signal]))
    change = scans - scans.mean(axis=0)
    limit = np.quantile(np.abs(change), 0.99)
    extent = (0, scans.shape[1], float(first.time[0]), float(first.time[-1]))
    image = axes[1].imshow(
        change, "RdBu_r", aspect="auto", origin="lower", extent=extent, vmin=-limit, vmax=limit
    )
    axes[1].set(title="each scan less the mean", xlabel="sample", ylabel=label(first.time))
    figure.colorbar(image, ax=axes[1])
    if labelled:
        axes[2].plot(first.time, first.concentration_ppm)
        axes[2].set(title="truth", xlabel=label(first.time), ylabel=label(first.concentration_ppm))
    return figure


def _histograms(dataset: xr.Dataset, title: str) -> Figure:
    columns = [
        each
        for each in dataset.data_vars.values()
        if each.dims == ("record",) and each.dtype.kind in "fi"
    ]
    if not columns:
        raise InputError(f"{title} has no numbers to draw. Choose another dataset.")
    figure, axes = panels(title, len(columns))
    for axis, column in zip(axes, columns, strict=True):
        axis.hist(column.values, 40)
        axis.set(xlabel=label(column), ylabel="records")
    return figure
