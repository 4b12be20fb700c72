"""The challenge's ranking: the weights of its tracks, and the entries in one of its folders."""

import re

from spectrove.catalogs.index import kept_contracts
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.io.addresses import Location, StorageOptions
from spectrove.io.roots import root_at
from spectrove.scoring.ranking import RankingRules
from spectrove.scoring.report import Report

# Interpolation counts for more than extrapolation.
_WEIGHTS = {"a1": 0.325, "a2": 0.175, "b1": 0.325, "b2": 0.175}
_CONTRACT = re.compile(r"(?:rtm|amlec)-(?:.*-)?([ab][12])(?:-.*)?")
_Entries = dict[tuple[str, str], tuple[str, str | None]]
"""By model and track, each prediction file and its `metadata.json`, if it has one."""


class AmlecRanking(RankingRules):
    """Entries are called `<model>_<track>.h5`, for the tracks A1, A2, B1 and B2."""

    track_pattern = "[ab][12]"

    def weight(self, contract: str) -> float:
        return _WEIGHTS[match[1]] if (match := _CONTRACT.fullmatch(contract)) else 0

    def check_track(self, contract: str, origin: str) -> None:
        """A file for the scenario's other track has no ids to give it away."""
        ours = _CONTRACT.fullmatch(contract)
        theirs = re.search(r"_([ab][12])\.h(df)?5$", origin.lower())
        if ours and theirs and ours[1] != theirs[1] and ours[1][0] == theirs[1][0]:
            raise InputError(
                f"{origin} is named for track {theirs[1].upper()}, and {contract} is track "
                f"{ours[1].upper()}. Name the other file or the other contract, or rename the file."
            )

    def score_folder(self, url: str, family: str | None, context: Context) -> list[Report | str]:
        """One entrant's bad file must not stop the table, so it counts as a missing entry."""
        from spectrove.benchmark import Benchmark  # Only a folder needs the challenge's imports.
        from spectrove.challenge.metadata import read_metadata

        entries = list_entries(url, options := context.options_for(url))
        is_imported = any(name.startswith("amlec-") for name in kept_contracts(context.root))
        family = family or ("amlec" if is_imported else "rtm")
        scored: list[Report | str] = []
        for (model, track), (file, metadata) in entries.items():
            try:
                if metadata:
                    read_metadata(metadata, options)
                scored += [Benchmark(f"{family}-{track.lower()}", context).score(file, name=model)]
            except InputError as error:
                scored += [f"{model} counts as missing in {track}: {error}"]
        return scored


def list_entries(url: Location, storage_options: StorageOptions = None) -> _Entries:
    """The entries of a challenge folder, a scenario's, or its `predictions/`."""
    root, base = root_at(url, storage_options), str(url).rstrip("/")
    top = root.children()
    folders = [f"{name}/predictions/" for name in top if re.fullmatch("scenario[AB]", name)]
    folders += ["predictions/"] if "predictions" in top else []
    entries: _Entries = {}
    for folder in folders or [""]:
        names = root.children(folder.rstrip("/"))
        for name in names:
            if name.startswith(".") or not name.lower().endswith((".h5", ".hdf5", ".zarr")):
                continue
            parts = re.fullmatch(r"(.+)_([AB][12])\.\w+", name, re.IGNORECASE)
            if parts is None:
                raise InputError(
                    f"{root}/{folder}{name} names no track. Call it <model>_A1.h5, or A2, B1 or B2."
                )
            model, track = parts[1], parts[2].upper()
            if (model, track) in entries:
                raise InputError(f"{root} has two files of {model} for {track}. Remove one.")
            beside = [f"{model}_metadata.json", f"{model}.json", "metadata.json"]
            metadata = next((f"{base}/{folder}{key}" for key in beside if key in names), None)
            entries[model, track] = f"{base}/{folder}{name}", metadata
    return entries
