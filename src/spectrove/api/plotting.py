"""`spectrove.plot`."""

import os
from collections.abc import Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import xarray as xr

from spectrove.api import datasets
from spectrove.api.listing import available
from spectrove.benchmark import Benchmark
from spectrove.benchmark.tasks import field_task
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import ContractLike
from spectrove.datasets.context import Context, RootLike
from spectrove.errors import InputError, as_address, checks_arguments, require, suggest, wrong_type
from spectrove.io.addresses import Location, StorageOptions, is_file_name, public_url
from spectrove.io.roots import open_file
from spectrove.scoring.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Subject = ContractLike | Benchmark | xr.Dataset | Report

_FORMATS = ("png", "svg", "pdf")
_DOTS_AN_INCH = 130


@checks_arguments
def plot(
    subject: Subject,
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    out: Location | None = None,
    **places: Any,
) -> "Figure":
    """Draw a dataset, a report, or the map of a contract's split, as a matplotlib figure.

    Args:
        subject: A dataset or its name, a report or its JSON file, or a contract or benchmark.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec.
        out: Also save it to this `.png`, `.svg` or `.pdf` file.
        **places: As for `Benchmark`.

    >>> figure = plot("ch4-t1-val-v1", out="scans.png")
    """
    require("matplotlib", "plot")
    kind = PurePath(public_url(as_address("out", out))).suffix.lower().lstrip(".") if out else "png"
    if kind not in _FORMATS:
        raise InputError(f"Pictures can't be saved as {kind!r}. {suggest(kind, _FORMATS)}")
    context = Context.at(root, storage_options, **places)
    figure = _figure(subject, context)
    if out:
        with open_file(out, "wb", context.options_for(out)) as file:
            figure.savefig(file, format=kind, dpi=_DOTS_AN_INCH)
    return figure


def _figure(subject: Subject, context: Context) -> "Figure":
    # These import matplotlib, which is an extra.
    from spectrove.plots.datasets import dataset_figure
    from spectrove.plots.reports import report_figure

    if isinstance(subject, str | os.PathLike):
        name = os.fspath(subject)
        if public_url(name).lower().endswith(".json"):
            subject = Report.from_json(name, context.options_for(name))
        elif name.startswith("truth/") or (
            not is_file_name(name) and name in available(context.root)
        ):
            subject = datasets.open(name, context)
    if isinstance(subject, Report):
        return report_figure(subject)
    if isinstance(subject, xr.Dataset):
        return dataset_figure(subject)
    if not isinstance(subject, str | os.PathLike | Mapping | BenchmarkContract | Benchmark):
        raise wrong_type("subject", subject, "a Dataset, a Report, a contract, or a name or file")
    bench = subject if isinstance(subject, Benchmark) else Benchmark(subject, context)
    contract = bench.prepared("train")
    if contract.by_record:
        return dataset_figure(datasets.open(contract.part("train").dataset, bench.context))
    return field_task(contract.task).plot(contract, bench.context)
