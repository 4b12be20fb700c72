"""A picture of where and when a contract's splits are."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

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
        when.vlines(np.unique(_drawable(values.time.values)), row - 0.3, row + 0.3, colour)
    title = "all points" if "obs" in labels["test"].dims else "at the first test time"
    where.set(xlabel="longitude", ylabel="latitude", title=title)
    when.set_yticks(range(len(labels)), list(labels))
    when.set_title("times")
    when.tick_params("x", labelrotation=25)
    patches = [Patch(color=_SPLIT_COLOURS[split], label=split) for split in labels]
    figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _drawable(times: Any) -> Any:
    """Matplotlib knows no model calendars, so their dates become years."""
    if times.dtype.kind == "M":
        return times
    return [date.year + (date.dayofyr - 1) / 366 for date in np.unique(times)]
