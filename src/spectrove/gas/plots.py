"""Pictures of a gas dataset's scans."""

import numpy as np
import xarray as xr
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from spectrove.plots.style import label, panels, plain

_RECORDS_READ = 96
_SCANS_A_PANEL = 6
_MOST_PANELS = 6


def scans_figure(dataset: xr.Dataset) -> Figure | None:
    """A few scans of each instrument, or the drift through one series. `None` without scans."""
    title = str(dataset.attrs.get("id", ""))
    signals = [str(name) for name, values in dataset.data_vars.items() if "sample" in values.dims]
    if not signals or "record" not in dataset.dims:
        return None
    if "series" in dataset:
        return _drift(dataset, signals[0], title)
    return _scans(dataset.isel(record=slice(_RECORDS_READ)).load(), signals[0], title)


def _scans(dataset: xr.Dataset, signal: str, title: str) -> Figure:
    if signal.startswith("demod"):
        # The lock-in filter's transient at each end would dwarf the signal.
        samples = dataset.sizes["sample"]
        dataset = dataset.assign_coords(sample=range(samples))
        dataset = dataset.isel(sample=slice(samples // 6, -samples // 6))
    groups = list(dataset.groupby("instrument")) if "instrument" in dataset else [("", dataset)]
    figure, axes = panels(title, len(groups[:_MOST_PANELS]), sharey=True)
    shade = next((name for name in ("concentration_ppm", "ch4_ppm") if name in dataset), None)
    colours = None
    if shade and 0 < (low := float(dataset[shade].min())) < (high := float(dataset[shade].max())):
        colours = ScalarMappable(LogNorm(low, high), "viridis")
        figure.colorbar(colours, ax=axes, label=label(dataset[shade]), pad=0.01)
    for axis, (instrument, records) in zip(axes, groups, strict=False):
        if shade:
            records = records.sortby(shade)
        spread = np.unique(np.linspace(0, records.sizes["record"] - 1, _SCANS_A_PANEL).astype(int))
        for row in spread:
            colour = colours.to_rgba(records[shade].values[row]) if colours else None
            axis.plot(records.sample, records[signal][row], linewidth=0.9, color=colour)
        axis.set(title=plain(str(instrument)), xlabel="sample")
    axes[0].set_ylabel(label(dataset[signal]))
    return figure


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
    axes[1].set(title="each scan minus the mean", xlabel="sample", ylabel=label(first.time))
    figure.colorbar(image, ax=axes[1])
    if labelled:
        axes[2].plot(first.time, first.concentration_ppm)
        axes[2].set(title="truth", xlabel=label(first.time), ylabel=label(first.concentration_ppm))
    return figure
