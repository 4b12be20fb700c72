"""Places and statistical ties from entries' scores, and the leaderboard's three files."""

import itertools
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from spectrove.challenge import rendering, stored
from spectrove.challenge.board import Leaderboard, Row, Table
from spectrove.challenge.entries import Claim
from spectrove.challenge.judging import standing
from spectrove.challenge.ledger import Ledger, Verdict
from spectrove.challenge.marking import Marked, open_key, without_signs
from spectrove.challenge.rules import Contest
from spectrove.challenge.teams import invited
from spectrove.challenge.venue import FINAL, Venue
from spectrove.contracts.contract import BenchmarkContract
from spectrove.metrics.index import FORMULAE
from spectrove.scoring.comparison import difference
from spectrove.scoring.ranking import places, weighted_ranks
from spectrove.scoring.resampling import Floats, interval
from spectrove.version import __version__

JSON = "leaderboard.json"
RENDERINGS: dict[str, Callable[[Leaderboard], bytes]] = {
    "leaderboard.html": lambda board: rendering.page(board).encode(),
    "leaderboard.md": lambda board: rendering.markdown(board).encode(),
    JSON: stored.encode,
}


@dataclass(frozen=True)
class _Entry:
    receipt: str
    claim: Claim
    team: str
    marked: Marked
    metric: str

    @property
    def value(self) -> float | None:
        return self.marked.mark.scores[self.metric]

    @property
    def values(self) -> Floats:
        """The score, then its bootstrap values."""
        return np.array([self.value, *self.marked.draws], float)


def leaderboard(
    venue: Venue,
    verdicts: Sequence[Verdict],
    marks: Mapping[str, Marked],
    teams: Mapping[str, str],
    closed: datetime | None = None,
    seed: str | None = None,
) -> Leaderboard:
    """`marks` are by receipt, and `teams` gives each id's name."""
    terms, contests = venue.challenge.terms, venue.challenge.contests
    metrics = {
        name: contract.primary.key if closed else open_key(contract.primary)
        for name, contract in venue.contracts.items()
    }
    models = [
        {
            name: _Entry(receipt, claim, teams.get(claim.team, ""), marks[receipt], metrics[name])
            for name, (receipt, claim) in entries.items()
        }
        for entries in standing(venue.challenge, verdicts).values()
        if entries
    ]
    found = [
        _table(contest, venue.contracts[contest.contract], metrics[contest.contract], models)
        for contest in contests
    ]
    return Leaderboard(
        format=1,
        challenge=terms.name,
        title=terms.title or terms.name,
        challenge_hash=venue.hash,
        commitment=venue.challenge.commitment,
        deadline=terms.deadline,
        corrections_until=terms.corrections_until,
        subset=terms.subset,
        updated=max((each.received for each in verdicts if each.team and each.mark), default=None),
        closed=closed,
        seed=seed,
        tables=[_overall(venue, models), *found] if len(found) > 1 else found,
        spectrove_version=__version__,
    )


def _rows(losses: Floats, is_tie: Callable[[int, int], bool]) -> list[tuple[int, int, list[int]]]:
    """From the best down: each one's index, its place, and the places that it is tied with."""
    place = places(np.nan_to_num(losses, nan=np.inf)).tolist()
    tied: list[set[int]] = [set() for _ in place]
    for a, b in itertools.combinations(range(len(place)), 2):
        if np.isfinite(losses[[a, b]]).all() and (place[a] == place[b] or is_tie(a, b)):
            tied[a].add(place[b])
            tied[b].add(place[a])
    return [
        (i, place[i], sorted(tied[i])) for i in sorted(range(len(place)), key=place.__getitem__)
    ]


def _table(
    contest: Contest, contract: BenchmarkContract, metric: str, models: list[dict[str, _Entry]]
) -> Table:
    entries = [each[contract.name] for each in models if contract.name in each]
    formula = FORMULAE[contract.primary.kind]
    values = [each.values for each in entries]

    def is_tie(a: int, b: int) -> bool:
        first, second = values[a], values[b]
        return (
            difference(first[0], second[0], first[1:], second[1:], contract.primary).better == "tie"
        )

    def row(entry: _Entry, place: int, tied: list[int]) -> Row:
        mark = entry.marked.mark
        return Row(
            place=place,
            team=entry.team,
            baseline=not entry.claim.team,
            model=entry.claim.model,
            value=entry.value,
            interval=mark.intervals.get(metric),
            tied_with=tied,
            scores={key: each for key, each in mark.scores.items() if key != metric},
            runtime_s=mark.runtime_s,
            receipts=[entry.receipt],
        )

    losses = formula.loss(np.array([each[0] for each in values], float))
    return Table(
        contract=contract.name,
        title=contract.title,
        metric=metric,
        ideal=None if math.isinf(formula.ideal) else formula.ideal,
        weight=contest.weight,
        known_faults=contract.known_faults,
        rows=[row(entries[i], place, tied) for i, place, tied in _rows(losses, is_tie)],
    )


def _overall(venue: Venue, models: list[dict[str, _Entry]]) -> Table:
    """The weighted ranks, which are taken again in every resample for intervals and ties."""
    contests = venue.challenge.contests
    count = 1 + max((len(e.marked.draws) for each in models for e in each.values()), default=0)
    losses = np.full((count, len(models), len(contests)), np.nan)
    for column, contest in enumerate(contests):
        loss = FORMULAE[venue.contracts[contest.contract].primary.kind].loss
        for index, model in enumerate(models):
            if entry := model.get(contest.contract):
                own = loss(entry.values)
                # Where there is too little to resample, the score stands for itself.
                draws = np.resize(own[1:], count - 1) if np.isfinite(own[1:]).any() else own[0]
                losses[0, index, column], losses[1:, index, column] = own[0], draws
    weights = np.array([each.weight for each in contests])
    scores = np.array([weighted_ranks(each, weights) for each in losses]).T

    def is_tie(a: int, b: int) -> bool:
        low, high = interval(scores[a, 1:] - scores[b, 1:]) or (0, 0)
        return low <= 0 <= high

    def row(index: int, place: int, tied: list[int]) -> Row:
        own = models[index]
        *_, latest = entries = list(own.values())
        runtimes = [e.marked.mark.runtime_s for e in entries if e.marked.mark.runtime_s is not None]
        return Row(
            place=place,
            team=latest.team,
            baseline=not latest.claim.team,
            model=latest.claim.model,
            value=float(scores[index, 0]),
            interval=interval(scores[index, 1:]),
            tied_with=tied,
            scores={
                c.based_on: own[c.contract].value if c.contract in own else None for c in contests
            },
            runtime_s=statistics.mean(runtimes) if runtimes else None,
            receipts=[each.receipt for each in entries],
        )

    return Table(metric="weighted rank", rows=[row(*each) for each in _rows(scores[:, 0], is_tie)])


def publish(venue: Venue, ledger: Ledger) -> None:
    """Write the leaderboard. Whoever writes last has looked again, so none stays stale."""
    while True:
        if final := venue.private.read_if_present(FINAL):
            board = stored.decode(final, Leaderboard, f"{venue.private}/{FINAL}")
        else:
            marks = {
                record.verdict.receipt: Marked(mark, record.draws)
                for record in ledger.records
                if record.verdict and (mark := without_signs(venue, record.verdict).mark)
            }
            names = {team: each.name for team, each in invited(venue).items()}
            board = leaderboard(venue, ledger.verdicts, marks, names)
        for key, render in RENDERINGS.items():
            if venue.public.read_if_present(key) != (content := render(board)):
                venue.public.write(key, content)
        if final or not (ledger.refresh() or venue.private.exists(FINAL)):
            return
