"""One table of places from the scores of several models under several contracts."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath

import msgspec
import numpy as np

from spectrove import plugins
from spectrove.array_types import Floats, Integers
from spectrove.datasets.context import Context
from spectrove.errors import InputError, suggest
from spectrove.io.addresses import Location, public_url
from spectrove.scoring.report import Report, number
from spectrove.text_tables import text_table

_DIGITS = 9


class RankedModel(msgspec.Struct, frozen=True):
    """One row of a `Ranking`."""

    model: str
    rank: int
    score: float
    """The weighted mean of its ranks."""
    values: dict[str, float | None]
    """Its primary score under each contract; None where it has no entry."""
    runtime_s: float | None
    """The mean of its declared runtimes, which is not ranked."""


class Ranking(msgspec.Struct, frozen=True):
    """Models from the best to the worst. It prints as a table."""

    weights: dict[str, float]
    standings: list[RankedModel]
    notes: list[str]

    def __str__(self) -> str:
        rows = []
        for row in self.standings:
            values = map(number, row.values.values())
            rows.append((row.rank, row.model, *values, f"{row.score:.3f}", number(row.runtime_s)))
        contracts = [f"{name} ({weight:.3g})" for name, weight in self.weights.items()]
        headers = ["rank", "model", *contracts, "score", "runtime, s"]
        return "\n".join([text_table(rows, headers), *self.notes])


class RankingRules:
    """One benchmark's own rules for ranking, from the entry-point group `spectrove.rankings`."""

    track_pattern = ""
    """A regular expression for the track with which the name of a prediction file ends."""

    def weight(self, contract: str) -> float:
        """The default weight of one of its contracts, and 0 for any other."""
        return 0

    def check_track(self, contract: str, origin: str) -> None:
        """Refuse a prediction file that is named for another track than the contract's."""

    def score_folder(self, url: str, family: str | None, context: Context) -> list[Report | str]:
        """For each entry in a folder of this benchmark's layout, a report or why it is refused.

        `family` is the user's prefix for contracts' names.
        """
        return []


def installed_rules() -> Iterator[RankingRules]:
    return (plugins.load("rankings", name)() for name in plugins.names("rankings"))


def model_name(url: Location) -> str:
    """A file's name without its extension and track.

    >>> model_name("predictions/my_net_A1.h5"), model_name("s3://b/ridge-t3.csv.gz")
    ('my_net', 'ridge')
    """
    tracks = "|".join(filter(None, (rules.track_pattern for rules in installed_rules())))
    stem = PurePath(public_url(url).removesuffix(".gz")).stem
    return re.sub(rf"(?i)(?<=.)[_.-]({tracks})$", "", stem)


def check_track(contract: str, url: Location) -> None:
    """Refuse a file whose name says that it is for another contract."""
    for rules in installed_rules():
        rules.check_track(contract, public_url(url))


def default_weights(contracts: Collection[str]) -> dict[str, float]:
    """The weights of a benchmark that has all of these contracts, else equal ones. They sum to 1.

    >>> default_weights(["rtm-a1", "rtm-a2"])
    {'rtm-a1': 0.65, 'rtm-a2': 0.35}
    """
    offered = ({name: rules.weight(name) for name in contracts} for rules in installed_rules())
    complete = (weights for weights in offered if all(weights.values()))
    return checked_weights(next(complete, dict.fromkeys(contracts, 1.0)), contracts)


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


def rank(
    reports: Sequence[Report], weights: Mapping[str, float] | None, notes: Sequence[str]
) -> Ranking:
    """Rank the models that the reports name, by each contract's primary score."""
    entries: dict[str, dict[str, Report]] = defaultdict(dict)
    first_of: dict[str, Report] = {}
    for report in reports:
        first = first_of.setdefault(report.contract, report)
        if (first.contract_hash, first.split) != (report.contract_hash, report.split):
            raise InputError(
                f"The reports of {report.contract} differ in their split or their contract's hash, "
                "so they can't be compared. Score them again under one contract."
            )
        if entries[report.model].setdefault(report.contract, report) is not report:
            raise InputError(
                f"Two reports are of the model {report.model!r} under {report.contract}. Tell "
                "them apart with: spectrove score --name"
            )
    contracts = sorted(first_of)
    shares = checked_weights(weights, contracts) if weights else default_weights(contracts)
    losses = [
        [own[key].loss if key in own else np.nan for key in shares] for own in entries.values()
    ]
    scores = weighted_ranks(np.array(losses), np.array(list(shares.values())))
    standings = []
    for place, model, score in sorted(zip(places(scores), entries, scores, strict=True)):
        own = entries[model]
        values = {name: own[name].value if name in own else None for name in shares}
        runtimes = [report.runtime_s for report in own.values() if report.runtime_s is not None]
        runtime = sum(runtimes) / len(runtimes) if runtimes else None
        standings.append(RankedModel(model, int(place), float(score), values, runtime))
    faults = {
        f"{r.contract}: {note}" for r in reports for note in r.notes if "Known faults" in note
    }
    return Ranking(shares, standings, [*sorted(faults), *notes])


def checked_weights(weights: Mapping[str, float], contracts: Collection[str]) -> dict[str, float]:
    """A weight for each contract, scaled to sum to 1."""
    for name, weight in weights.items():
        if name not in contracts:
            raise InputError(f"No report is of {name!r}. {suggest(name, contracts)}")
        if not 0 < weight < math.inf:
            raise InputError(f"The weight of {name} is {weight}. Give a number above 0.")
    if lacking := [name for name in contracts if name not in weights]:
        raise InputError(f"{lacking[0]} has no weight. Give one for each contract, or for none.")
    return {name: round(weights[name] / sum(weights.values()), 12) for name in weights}
