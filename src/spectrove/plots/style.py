"""What all pictures share."""

from typing import Any

import xarray as xr
from matplotlib.figure import Figure

# The palette of Okabe and Ito, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MUTED = "#BBBBBB"
_PANEL_INCHES = (4.4, 3.1)


def panels(title: str, count: int, *, columns: int = 3, **sharing: Any) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes. It is outside pyplot, so it leaves no global state."""
    columns = min(columns, count)
    rows = -(-count // columns)
    width, height = _PANEL_INCHES
    figure = Figure((max(width * columns, 6.5), height * rows + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.set_prop_cycle(color=COLOURS)
    for spare in axes[count:]:
        spare.remove()
    figure.suptitle(plain(title), fontweight="bold")
    return figure, axes[:count]


def plain(text: str) -> str:
    """Users' text, which matplotlib would typeset as mathematics between dollar signs."""
    return text.replace("$", r"\$")


def label(values: xr.DataArray) -> str:
    """A variable's name with its units, for an axis."""
    name, units = str(values.name), values.attrs.get("units", "1")
    return plain(name if units == "1" else f"{name.removesuffix(f'_{units}')} ({units})")
