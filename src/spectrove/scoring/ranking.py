"""One table of places from the scores of several models under several contracts."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

import msgspec
import numpy as np

from spectrove.errors import InputError, suggest
from spectrove.io.roots import Location, public_url
from spectrove.scoring.report import Report
from spectrove.scoring.resampling import Floats, Integers

# The emulation challenge's, by its tracks: interpolation counts for more than extrapolation.
_TRACK_WEIGHTS = {"a1": 0.325, "a2": 0.175, "b1": 0.325, "b2": 0.175}
_TRACK = re.compile(r"(?:rtm|amlec)-(?:.*-)?([ab][12])(?:-.*)?")
_DIGITS = 9


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    rank: int
    score: float
    """The weighted mean of its ranks."""
    values: dict[str, float | None]
    """Its primary score under each contract; None where it has no entry."""
    runtime_s: float | None
    """The mean of its declared runtimes, which is not ranked."""


class Ranking(msgspec.Struct, frozen=True, kw_only=True):
    weights: dict[str, float]
    standings: list[Standing]
    notes: list[str] = []


def model_name(url: Location) -> str:
    """A file's name without its extension and track.

    >>> model_name("scenarioA/predictions/my_net_A1.h5"), model_name("s3://b/ridge-t3.csv.gz")
    ('my_net', 'ridge')
    """
    stem = PurePath(public_url(url).removesuffix(".gz")).stem
    return re.sub(r"(?i)(?<=.)[_.-]([ab][12]|t\d)$", "", stem)


def check_track(contract: str, url: Location) -> None:
    """Refuse a file that is named for its scenario's other track: it has no ids to give it away."""
    origin = public_url(url)
    ours, theirs = _TRACK.fullmatch(contract), re.search(r"_([ab][12])\.h(df)?5$", origin.lower())
    if ours and theirs and ours[1] != theirs[1] and ours[1][0] == theirs[1][0]:
        raise InputError(
            f"{origin} is named for track {theirs[1].upper()}, and {contract} is track "
            f"{ours[1].upper()}. Name the other file or the other contract, or rename the file."
        )


def default_weights(contracts: Iterable[str]) -> dict[str, float]:
    """The challenge's weights for emulation tracks, and else equal ones. They sum to 1.

    >>> default_weights(["rtm-a1", "rtm-a2"])
    {'rtm-a1': 0.65, 'rtm-a2': 0.35}
    """
    tracks = {name: _TRACK.fullmatch(name) for name in contracts}
    weights = {name: _TRACK_WEIGHTS[match[1]] for name, match in tracks.items() if match}
    return _summing_to_one(weights if len(weights) == len(tracks) else dict.fromkeys(tracks, 1))


def _summing_to_one(weights: Mapping[str, float]) -> dict[str, float]:
    return {name: round(each / sum(weights.values()), 12) for name, each in weights.items()}


def weighted_ranks(losses: Floats, weights: Floats) -> Floats:
    """Each model's score, from `losses` of shape (..., model, contract), lowest best.

    Tied ranks are averaged. A missing entry is NaN, and takes the last place.
    """
    mine, others = losses[..., :, None, :], losses[..., None, :, :]
    ranks = (others < mine).sum(axis=-2) + ((others == mine).sum(axis=-2) + 1) / 2
    ranks = np.where(np.isnan(losses), losses.shape[-2], ranks)
    return np.asarray(np.round(ranks @ weights, _DIGITS))


def places(scores: Floats) -> Integers:
    """Competition ranking along the last axis.

    >>> places(np.array([1.5, 2, 1.5])).tolist()
    [1, 3, 1]
    """
    return np.asarray(1 + (scores[..., None, :] < scores[..., :, None]).sum(axis=-1))


def rank(reports: Sequence[Report], weights: Mapping[str, float] | None = None) -> Ranking:
    """Rank the models that the reports name, by each contract's primary score."""
    entries = _by_model(reports)
    contracts = sorted({report.contract for report in reports})
    shares = checked_weights(weights, contracts) if weights else default_weights(contracts)
    losses = np.array(
        [[own[name].loss if name in own else np.nan for name in shares] for own in entries.values()]
    )
    scores = weighted_ranks(losses, np.array(list(shares.values())))
    standings = []
    for (model, own), score, place in zip(entries.items(), scores, places(scores), strict=True):
        runtimes = [each.runtime_s for each in own.values() if each.runtime_s is not None]
        standings.append(
            Standing(
                model=model,
                rank=int(place),
                score=float(score),
                values={name: own[name].value if name in own else None for name in shares},
                runtime_s=sum(runtimes) / len(runtimes) if runtimes else None,
            )
        )
    faults = {
        f"{r.contract}: {note}" for r in reports for note in r.notes if "Known faults" in note
    }
    standings.sort(key=lambda each: (each.rank, each.model))
    return Ranking(weights=shares, standings=standings, notes=sorted(faults))


def checked_weights(weights: Mapping[str, float], contracts: Sequence[str]) -> dict[str, float]:
    for name, weight in weights.items():
        if name not in contracts:
            raise InputError(f"No report is of {name!r}. {suggest(name, contracts)}")
        if not 0 < weight < math.inf:
            raise InputError(f"The weight of {name} is {weight}. Give a number above 0.")
    if lacking := [name for name in contracts if name not in weights]:
        raise InputError(f"{lacking[0]} has no weight. Give one for each contract, or for none.")
    return _summing_to_one(weights)


def _by_model(reports: Sequence[Report]) -> dict[str, dict[str, Report]]:
    entries: dict[str, dict[str, Report]] = {}
    terms: dict[str, tuple[str, str]] = {}
    for report in reports:
        own = (report.contract_hash, report.split)
        if terms.setdefault(report.contract, own) != own:
            raise InputError(
                f"The reports of {report.contract} differ in their split or their contract's hash, "
                "so they can't be compared. Score them again under one contract."
            )
        if entries.setdefault(report.model, {}).setdefault(report.contract, report) is not report:
            raise InputError(
                f"Two reports are of the model {report.model!r} under {report.contract}. Tell "
                "them apart with: spectrove score --name"
            )
    return entries
