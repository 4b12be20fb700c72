"""Ranking stored reports, and the predictions in a folder of the emulation challenge."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from spectrove.api.shortcuts import score
from spectrove.atmosphere.amlec.submissions import list_entries, read_metadata
from spectrove.catalogs.index import kept_contracts
from spectrove.errors import InputError
from spectrove.io.roots import Location, Root, file_at, public_url
from spectrove.scoring import ranking
from spectrove.scoring.report import Report


def rank(
    sources: Sequence[Location | Report],
    root: Location | Root | None = None,
    *,
    weights: Mapping[str, float] | None = None,
    family: str | None = None,
) -> ranking.Ranking:
    """The weighted table of places.

    Args:
        sources: Reports, their files, or challenge folders with `<model>_<track>.h5` files.
        root: Where the truth is, for a folder.
        weights: By contract; by default the challenge's for its tracks, and else equal.
        family: A folder's track A1 is scored under `<family>-a1`: by default `amlec` if the root
            has those contracts, and else `rtm`.
    """
    urls = [each for each in sources if not isinstance(each, Report)]
    files = list(filter(_is_file, urls))
    reports = [each for each in sources if isinstance(each, Report)] + _named(files)
    refusals: list[str] = []
    for folder in (each for each in urls if each not in files):
        reports += _scored(folder, Root.at(root), family, refusals)
    if not reports:
        raise InputError(f"No entry could be scored. {' '.join(refusals[:3])}")
    ranked = ranking.rank(reports, weights)
    return replace(ranked, notes=ranked.notes + refusals)


def _is_file(url: Location) -> bool:
    folder, key = file_at(url)
    return os.fspath(url).lower().endswith(".json") or folder.exists(key)


def _named(files: Sequence[Location]) -> list[Report]:
    """Where the reports' own names don't tell the models apart, their files' or folders' may."""
    reports = [Report.from_json(each) for each in files]
    contracts = [each.contract for each in reports]
    for names in (
        [each.model for each in reports],
        [ranking.model_name(each) for each in files],
        [PurePath(public_url(each)).parent.name for each in files],
    ):
        if all(names) and len(set(zip(names, contracts, strict=True))) == len(files):
            return [each.replace(model=name) for each, name in zip(reports, names, strict=True)]
    return reports


def _scored(
    folder: Location, root: Root, family: str | None, refusals: list[str]
) -> Iterator[Report]:
    """One entrant's bad file must not stop the table, so it counts as a missing entry."""
    imported = any(name.startswith("amlec-") for name in kept_contracts(root))
    family = family or ("amlec" if imported else "rtm")
    for entry in list_entries(folder):
        try:
            if entry.metadata_url:
                read_metadata(entry.metadata_url)
            report = score(f"{family}-{entry.track.lower()}", entry.url, root=root)
        except InputError as error:
            refusals.append(f"{entry.model} counts as missing in {entry.track}: {error}")
        else:
            yield report.replace(model=entry.model)
