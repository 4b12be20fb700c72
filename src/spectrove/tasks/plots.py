"""A picture of where and when a contract's splits are."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from spectrove.contracts import pins
from spectrove.contracts.contract import SPLITS, BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.lazy import as_dataset
from spectrove.geo import calendars
from spectrove.plots.style import COLOURS, panels

_SPLIT_COLOURS = dict(zip(SPLITS, (COLOURS[5], COLOURS[4], COLOURS[1]), strict=True))
_MOST_POINTS = 50_000


def split_figure(contract: BenchmarkContract, context: Context) -> Figure:
    """A map at the first time of the test split, and each split's times."""
    contract.part("test")  # Refuses a draft, which has no outputs yet.
    target = next(iter(contract.targets))
    labels = {}
    for split in (split for split in SPLITS if split in contract.parts):
        truth = pins.open_truth(contract, split, context, contract.track)
        labels[split] = as_dataset(truth, [target])[target]
    figure, (where, when) = panels(f"{contract.name}: the split", 2)
    times = {split: calendars.seconds(values.time.values) for split, values in labels.items()}
    moment = times["test"].min()
    for row, (split, values) in enumerate(labels.items()):
        colour, now = _SPLIT_COLOURS[split], np.flatnonzero(times[split] == moment)
        if "obs" in values.dims:
            some = values.isel(obs=slice(None, None, -(-len(values) // _MOST_POINTS)))
            where.scatter(some.lon, some.lat, 8, colour)
        elif len(now):
            held = np.where(np.isfinite(values.isel(time=now[0])), 1, np.nan)
            where.pcolormesh(values.lon, values.lat, held, cmap=ListedColormap([colour]))
        dates = np.unique(values.time.values)
        if dates.dtype.kind != "M":  # Matplotlib knows no model calendars, so dates become years.
            dates = np.array([date.year + (date.dayofyr - 1) / 366 for date in dates])
        when.vlines(dates, row - 0.3, row + 0.3, colour, label=split)
    title = "all points" if "obs" in labels["test"].dims else "at the first test time"
    where.set(xlabel="longitude", ylabel="latitude", title=title)
    when.set(yticks=range(len(labels)), yticklabels=list(labels), title="times")
    when.tick_params("x", labelrotation=25)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
