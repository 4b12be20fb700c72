"""`rank`: one table of places, from reports or from a folder of entries."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import PurePath
from typing import Any

from spectrove.datasets.context import Context, RootLike
from spectrove.errors import InputError, MissingError, check_types, checks_arguments
from spectrove.io.addresses import Location, StorageOptions, public_url
from spectrove.io.roots import file_at
from spectrove.scoring import ranking
from spectrove.scoring.report import Report


@checks_arguments
def rank(
    sources: Iterable[Location | Report] | Location,
    root: RootLike = None,
    *,
    weights: Mapping[str, float] | None = None,
    family: str | None = None,
    storage_options: StorageOptions = None,
) -> ranking.Ranking:
    """Rank models under each contract, and then by the weighted mean of their ranks.

    Args:
        sources: Reports, their files, or challenge folders with `<model>_<track>.h5` files.
        root: Where the truth is, for a folder.
        weights: By contract; by default those that the contracts' benchmark has, else equal.
        family: A folder's files are scored under the contracts `<family>-<track>`.
        storage_options: Passed to fsspec, for the root and for files on the same service.

    Returns:
        The `standings` and `weights`, which print as a table.

    >>> import spectrove
    >>> report = spectrove.Benchmark("ch4-t1-v1").run("ridge", "val")["ridge"]
    >>> [row.rank for row in rank([report, report.replace(model="twin")]).standings]
    [1, 1]
    """
    is_list = isinstance(sources, Iterable) and not isinstance(sources, str)
    listed: list[Any] = list(sources) if is_list else [sources]  # type: ignore[arg-type]
    for source in listed:
        check_types(Report | str | os.PathLike, "a report, its file, or a folder", source=source)
    accepted = "a dict with a number for each contract"
    check_types(Mapping | None, accepted, weights=weights)
    check_types(Real, accepted, **{f"weights[{key!r}]": w for key, w in (weights or {}).items()})
    context = Context.at(root, storage_options)
    files: list[str] = []
    found: list[Report | str] = [source for source in listed if isinstance(source, Report)]
    for url in (os.fspath(source) for source in listed if not isinstance(source, Report)):
        folder, key = file_at(url, context.options_for(url))
        scored = (rules.score_folder(url, family, context) for rules in ranking.installed_rules())
        if url.lower().endswith(".json") or folder.exists(key):
            files.append(url)
        elif entries := next(filter(None, scored), None):
            found += entries
        else:
            raise MissingError(
                f"{url} is no report, and has no entries such as predictions/<model>_<track>.h5. "
                "Check the address."
            )
    reports = _read(files, context) + [item for item in found if isinstance(item, Report)]
    refusals = [item for item in found if isinstance(item, str)]
    if not reports:
        raise InputError(f"No entry could be scored. {' '.join(refusals[:3])}")
    return ranking.rank(reports, weights, refusals)


def _read(files: Sequence[Location], context: Context) -> list[Report]:
    """Where the reports' own names don't tell the models apart, their files' or folders' may."""
    reports = [Report.from_json(file, context.options_for(file)) for file in files]
    contracts = [report.contract for report in reports]
    for names in (
        [report.model for report in reports],
        [ranking.model_name(file) for file in files],
        [PurePath(public_url(file)).parent.name for file in files],
    ):
        if all(names) and len(set(zip(names, contracts, strict=True))) == len(files):
            return [report.replace(model=name) for report, name in zip(reports, names, strict=True)]
    return reports
