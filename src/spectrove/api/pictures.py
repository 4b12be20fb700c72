"""`spectrove.plot`."""

import os
from pathlib import PurePath
from typing import TYPE_CHECKING

from spectrove.api import datasets
from spectrove.api.scores import prepare
from spectrove.cataloging.index import available
from spectrove.errors import InputError, require, suggest
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.report import Report
from spectrove.store.root import (
    Location,
    Root,
    StorageOptions,
    is_file_name,
    open_file,
    options_for,
    public_url,
)

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")
_DOTS_AN_INCH = 130


def plot(
    subject: "Location | xr.Dataset | Report | BenchmarkContract",
    root: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    out: Location | None = None,
) -> "Figure":
    """Draw a dataset, a report, or the map of a contract's split, as a matplotlib figure.

    Args:
        subject: A dataset or its name, a report or its JSON file, or a contract, its name or file.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec.
        out: Also save it to this `.png`, `.svg` or `.pdf` file.
    """
    require("matplotlib", "plot")
    kind = PurePath(public_url(out)).suffix.lower().lstrip(".") if out else "png"
    if kind not in _FORMATS:
        raise InputError(f"Pictures can't be saved as {kind!r}. {suggest(kind, _FORMATS)}")
    root = Root.at(root, storage_options)
    figure = _figure(subject, root, storage_options)
    if out:
        with open_file(out, "wb", options_for(out, root, storage_options)) as file:
            figure.savefig(file, format=kind, dpi=_DOTS_AN_INCH)
    return figure


def _figure(
    subject: "Location | xr.Dataset | Report | BenchmarkContract",
    root: Root,
    storage_options: StorageOptions,
) -> "Figure":
    from spectrove.plots.datasets import dataset_figure
    from spectrove.plots.maps import split_figure
    from spectrove.plots.reports import report_figure

    if isinstance(subject, str | os.PathLike):
        name = os.fspath(subject)
        if public_url(name).lower().endswith(".json"):
            return report_figure(Report.from_json(name, options_for(name, root, storage_options)))
        if name.startswith("truth/") or (not is_file_name(name) and name in available(root)):
            return dataset_figure(datasets.open(name, root))
    elif isinstance(subject, Report):
        return report_figure(subject)
    elif not isinstance(subject, BenchmarkContract):
        return dataset_figure(subject)
    contract = prepare(subject, root, ["train"])
    if contract.by_record:
        return dataset_figure(datasets.open(contract.part("train").dataset, root))
    return split_figure(contract, root)
