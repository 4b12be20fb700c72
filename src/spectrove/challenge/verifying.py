"""Checking a closed challenge from its public root alone."""

from collections.abc import Iterator, Sequence
from functools import partial
from tempfile import TemporaryDirectory

import msgspec

from spectrove.building.builder import build_source
from spectrove.challenge import stored
from spectrove.challenge.board import Leaderboard
from spectrove.challenge.entries import CLAIM, Claim, receipt_of
from spectrove.challenge.judging import accepted, tries_left
from spectrove.challenge.leaderboard import JSON, RENDERINGS, leaderboard
from spectrove.challenge.marking import OPEN_DIGITS, marked
from spectrove.challenge.results import Results, rescored
from spectrove.challenge.seeds import Seed
from spectrove.challenge.venue import RESULTS, RULES, Venue, entry_key, report_key
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError, IntegrityError, MissingError
from spectrove.io.roots import Root
from spectrove.scoring.report import Report
from spectrove.scoring.verification import differences, discrepancies
from spectrove.version import __version__

_TOLERANCE = 1e-6


class Verification(msgspec.Struct, frozen=True):
    ok: bool
    challenge_hash: str
    """To be compared with the one that was announced at the start."""
    entries: int
    faults: list[str]


def verify(venue: Venue, receipts: Sequence[str] = (), lines: Sequence[str] = ()) -> Verification:
    """Check the seed, the data, every score and the leaderboard, and that `receipts` count."""
    if not venue.public.exists(RESULTS):
        raise MissingError(
            f"{venue.public} has no {RESULTS}. Scores can be checked from the close."
        )
    results = stored.read(venue.public, RESULTS, Results)
    listed = {each.receipt for each in results.verdicts}
    faults = [f"No published entry has the receipt {one}." for one in receipts if one not in listed]
    try:
        faults += _data_faults(venue, results, lines)
        faults += _entry_faults(venue, results)
        for fault in _score_faults(venue, results):
            faults.append(fault)
    except (InputError, IntegrityError, MissingError) as error:
        faults.append(str(error))
    return Verification(not faults, venue.hash, len(listed), faults)


def _data_faults(venue: Venue, results: Results, lines: Sequence[str]) -> Iterator[str]:
    seed = Seed(results.seed)
    if results.challenge != venue.hash:
        yield f"{RULES} is not the one under which the entries were scored."
    if seed.commitment != venue.challenge.commitment:
        yield "The published seed is not the one that the challenge committed to."
    for name, draw in venue.challenge.draws.items():
        with TemporaryDirectory(prefix="spectrove-") as scratch:
            build_source(seed.source(name, draw, "open", lines), Root.at(scratch))
            if _digests(StoredDataset(Root.at(scratch), name)) != _digests(
                StoredDataset(venue.public, name)
            ):
                yield f"{name} is not what the published seed gives."


def _digests(split: StoredDataset) -> dict[str, str]:
    return split.public.manifest.variable_digests() | split.truth.manifest.variable_digests()


def _entry_faults(venue: Venue, results: Results) -> Iterator[str]:
    for receipt, claim in accepted(results.verdicts):
        content = venue.public.read(key := f"{entry_key(receipt)}/{CLAIM}")
        if receipt_of(content) != receipt or stored.decode(content, Claim, key) != claim:
            yield f"The entry {receipt} is not the one that this receipt was given for."
        if claim.challenge != venue.hash:
            yield f"The entry {receipt} was made under other rules than those in {RULES}."
    for team, name in results.teams.items():
        own = [each for each in results.verdicts if each.team == team]
        for contract in venue.contracts:
            if tries_left(venue.challenge, own, contract) < 0:
                yield f"{name!r} has more scored entries than {contract} allows."


def _score_faults(venue: Venue, results: Results) -> Iterator[str]:
    told, marks = {each.receipt: each.mark for each in results.verdicts}, {}
    keys = {receipt: report_key(receipt) for receipt, _ in accepted(results.verdicts)}
    reports = {receipt: Report.parse(venue.public.read(key), key) for receipt, key in keys.items()}
    for receipt, claim, scored in rescored(venue, results, reports):
        found = discrepancies(reports[receipt], scored.whole.report)
        yield from (f"{keys[receipt]}: {fault}." for fault in found)
        marks[receipt] = marked(scored.whole)
        # Another processor's last bit can tip the rounding.
        changes = partial(
            _changes, f"{RESULTS}: {receipt}", told[receipt], tolerance=10 ** (1 - OPEN_DIGITS)
        )
        # Verdicts that an earlier release gave hold every score of the subset.
        if any(changes(scored.on_subset.mark)):
            yield from changes(scored.before_close(venue.contracts[claim.contract]).mark)
    board = stored.read(venue.public, JSON, Leaderboard)
    own = leaderboard(venue, results.verdicts, marks, results.teams, results.closed, results.seed)
    own = msgspec.structs.replace(own, spectrove_version=board.spectrove_version)
    yield from _changes(JSON, board, own, _TOLERANCE)
    # Another release may lay the same figures out in another way.
    for key, render in RENDERINGS.items() if board.spectrove_version == __version__ else ():
        if venue.public.read(key) != render(board):
            yield f"{key} does not show what {JSON} holds."


def _changes(place: str, published: object, own: object, tolerance: float) -> Iterator[str]:
    found = differences(msgspec.to_builtins(published), msgspec.to_builtins(own), "", tolerance)
    return (f"{place}: {key} is given as {a!r:.80}, and is {b!r:.80}." for key, a, b in found)
