"""Computing the leaderboard's places and statistical ties, and publishing it."""

import itertools
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from spectrove.array_types import Floats
from spectrove.challenge.entries import EntryManifest
from spectrove.challenge.inbox import invited
from spectrove.challenge.leaderboard import Leaderboard, LeaderboardRow, LeaderboardTable
from spectrove.challenge.ledger import EntryVerdict, Ledger, counted_entries
from spectrove.challenge.scores import RankedScores, open_key, without_signs
from spectrove.challenge.storage import FINAL, ChallengeStorage
from spectrove.contracts.metric_uses import metric_class
from spectrove.metrics.bootstrap import interval
from spectrove.scoring.ranking import places, weighted_ranks
from spectrove.scoring.scorer import difference
from spectrove.version import __version__


class _ModelResult(NamedTuple):
    """One model's result under one contract."""

    row: LeaderboardRow
    """Not yet placed."""
    values: Floats
    """The primary score, then its bootstrap values."""


_Models = list[dict[str, _ModelResult]]
"""Each model's results by contract."""


def compute_leaderboard(
    storage: ChallengeStorage,
    verdicts: Sequence[EntryVerdict],
    scores: Mapping[str, RankedScores],
    teams: Mapping[str, str],
    *,
    is_final: bool = False,
) -> Leaderboard:
    """`scores` are by receipt, and `teams` gives each id's name."""
    rules, terms = storage.rules, storage.rules.terms
    metrics = {
        name: contract.primary.key if is_final else open_key(contract.primary)
        for name, contract in storage.contracts.items()
    }

    def result(receipt: str, entry: EntryManifest) -> _ModelResult:
        (own, draws), metric = scores[receipt], metrics[entry.contract]
        row = LeaderboardRow(
            team=teams.get(entry.team, ""),
            baseline=not entry.team,
            model=entry.model,
            value=own.scores[metric],
            interval=own.intervals.get(metric),
            scores={key: value for key, value in own.scores.items() if key != metric},
            runtime_s=own.runtime_s,
            receipts=[receipt],
        )
        return _ModelResult(row, np.array([row.value, *draws], float))

    counted = filter(None, counted_entries(rules, verdicts).values())
    models = [{name: result(*entry) for name, entry in entries.items()} for entries in counted]
    tables = [_table(storage, name, metrics[name], models) for name in storage.contracts]
    return Leaderboard(
        challenge=terms.name,
        title=terms.title or terms.name,
        challenge_hash=storage.hash,
        commitment=rules.commitment,
        deadline=terms.deadline,
        corrections_until=terms.corrections_until,
        subset=terms.subset,
        updated=max((v.received for v in verdicts if v.team and v.mark), default=None),
        tables=[_overall(storage, models), *tables] if len(tables) > 1 else tables,
        spectrove_version=__version__,
    )


def _placed(
    rows: list[LeaderboardRow], losses: Floats, is_tie: Callable[[int, int], bool]
) -> list[LeaderboardRow]:
    """The rows from the best down, each with its place and the places that it is tied with."""
    place = places(np.nan_to_num(losses, nan=np.inf)).tolist()
    tied: list[set[int]] = [set() for _ in place]
    for a, b in itertools.combinations(range(len(place)), 2):
        if np.isfinite(losses[[a, b]]).all() and (place[a] == place[b] or is_tie(a, b)):
            tied[a].add(place[b])
            tied[b].add(place[a])
    placed = (replace(row, place=place[i], tied_with=sorted(tied[i])) for i, row in enumerate(rows))
    return sorted(placed, key=lambda row: row.place)


def _table(storage: ChallengeStorage, name: str, metric: str, models: _Models) -> LeaderboardTable:
    contract, results = storage.contracts[name], [model[name] for model in models if name in model]
    formula = metric_class(contract.primary)

    def is_tie(first: int, second: int) -> bool:
        a, b = results[first].values, results[second].values
        return difference(a[0], b[0], a[1:], b[1:], contract.primary).better == "tie"

    losses = formula.loss(np.array([result.values[0] for result in results], float))
    return LeaderboardTable(
        contract=contract.name,
        title=contract.title,
        metric=metric,
        ideal=None if math.isinf(formula.ideal) else formula.ideal,
        weight=storage.rules.of_contract(name).weight,
        known_faults=contract.known_faults,
        rows=_placed([result.row for result in results], losses, is_tie),
    )


def _overall(storage: ChallengeStorage, models: _Models) -> LeaderboardTable:
    """The weighted ranks, which are taken again in every resample for intervals and ties."""
    contests = storage.rules.contests
    count = max((len(result.values) for model in models for result in model.values()), default=1)
    losses = np.full((count, len(models), len(contests)), np.nan)
    for column, contest in enumerate(contests):
        loss = metric_class(storage.contracts[contest.contract].primary).loss
        for index, model in enumerate(models):
            if result := model.get(contest.contract):
                own = loss(result.values)
                # Where there is too little to resample, the score stands for itself.
                draws = np.resize(own[1:], count - 1) if np.isfinite(own[1:]).any() else own[0]
                losses[0, index, column], losses[1:, index, column] = own[0], draws
    weights = np.array([contest.weight for contest in contests])
    ranks = np.array([weighted_ranks(resample, weights) for resample in losses]).T

    def is_tie(a: int, b: int) -> bool:
        low, high = interval(ranks[a, 1:] - ranks[b, 1:]) or (0, 0)
        return low <= 0 <= high

    def overall_row(model: dict[str, _ModelResult], rank: Floats) -> LeaderboardRow:
        rows = [result.row for result in model.values()]
        values = {name: result.row.value for name, result in model.items()}
        runtimes = [row.runtime_s for row in rows if row.runtime_s is not None]
        return replace(
            rows[-1],  # The latest entry describes the model.
            value=float(rank[0]),
            interval=interval(rank[1:]),
            scores={contest.based_on: values.get(contest.contract) for contest in contests},
            runtime_s=statistics.mean(runtimes) if runtimes else None,
            receipts=[receipt for row in rows for receipt in row.receipts],
        )

    rows = list(map(overall_row, models, ranks))
    return LeaderboardTable(metric="weighted rank", rows=_placed(rows, ranks[:, 0], is_tie))


def publish_leaderboard(storage: ChallengeStorage, ledger: Ledger) -> None:
    """Write the leaderboard. Whoever writes last has looked again, so none stays stale."""
    while True:
        if final := storage.private.read_if_present(FINAL):
            board = Leaderboard.parse(final, f"{storage.private}/{FINAL}")
        else:
            scores = {
                record.verdict.receipt: RankedScores(shown, record.draws)
                for record in ledger.records
                if record.verdict and (shown := without_signs(storage, record.verdict).mark)
            }
            names = {team.id: team.name for team in invited(storage)}
            board = compute_leaderboard(storage, ledger.verdicts, scores, names)
        for key, content in board.files().items():
            if storage.public.read_if_present(key) != content:
                storage.public.write(key, content)
        if final or not (ledger.refresh() or storage.private.exists(FINAL)):
            return
