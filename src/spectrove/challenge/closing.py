"""The close: the seed, the truth and the entries become public, and all is scored in full.

From then on, anyone can verify the challenge by the same computation, or archive it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from spectrove.building.builder import build_source
from spectrove.catalogs.index import contract_key, list_contents
from spectrove.catalogs.mirroring import copy_stores
from spectrove.challenge.blinding import reseeded
from spectrove.challenge.entries import (
    MANIFEST,
    EntryManifest,
    copy_files,
    local_copy,
    receipt_of,
    scratch_folder,
)
from spectrove.challenge.evaluating import evaluate
from spectrove.challenge.inbox import invited
from spectrove.challenge.leaderboard import LEADERBOARD, LEADERBOARD_FILES, Leaderboard, plain_text
from spectrove.challenge.ledger import (
    EntryVerdict,
    Ledger,
    LedgerRecord,
    accepted,
    counted_entries,
    model_key,
    tries_left,
)
from spectrove.challenge.rules import Moment, SecretSeed, format_time, now
from spectrove.challenge.scores import OPEN_DIGITS, ScoredEntry, ranked_scores, score_in_child
from spectrove.challenge.standings import compute_leaderboard, publish_leaderboard
from spectrove.challenge.storage import (
    FINAL,
    RESULTS,
    RULES,
    ChallengeStorage,
    entry_key,
    from_json,
    read_json,
    report_key,
    to_json,
)
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import Hash
from spectrove.datasets.reader import StoredDataset
from spectrove.documents import Document
from spectrove.errors import InputError, IntegrityError, MissingError, PluginError, StorageError
from spectrove.io.roots import Root
from spectrove.progress import progress
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import Evaluation
from spectrove.scoring.verification import differences, discrepancies
from spectrove.version import __version__

_TOLERANCE = 1e-6


class FinalResults(Document, frozen=True, kw_only=True):
    """`results.json`, which the close publishes."""

    format: Literal[1]
    challenge: Hash
    closed: Moment
    seed: str
    teams: dict[str, str]
    """The names of those with an entry, by id."""
    verdicts: list[EntryVerdict]
    """Of every entry that was not refused, in order."""


class ChallengeVerification(msgspec.Struct, frozen=True):
    ok: bool
    challenge_hash: str
    """To be compared with the one that was announced at the start."""
    entries: int
    faults: list[str]

    def __str__(self) -> str:
        passed = f"The data, all {self.entries} entries and the leaderboard follow from the rules."
        findings = "\n".join(map(plain_text, self.faults or [passed]))
        return f"{findings}\nRules: {self.challenge_hash}"


def close(storage: ChallengeStorage, *, early: bool) -> Leaderboard:
    """Close a challenge, or finish a close that was cut short."""
    ledger, end = Ledger(storage.private), storage.rules.terms.end
    if not ledger.closed:
        if now() <= end and not early:
            raise InputError(
                f"Entries are taken until {format_time(end)}, and the close publishes the truth "
                "for good. Wait, or pass --early."
            )
        for receipt, why in evaluate(storage).undecided.items():
            raise StorageError(
                f"{receipt} has no verdict yet: {why} Close again when it can be read, "
                "or remove it from the inbox."
            )
    while not (closed := ledger.closed):
        ledger.append(LedgerRecord(format=1, closed=now()))
    if not storage.private.exists(FINAL):
        verdicts = [verdict for verdict in ledger.verdicts if verdict.status != "refused"]
        teams = invited(storage)
        results = FinalResults(
            format=1,
            challenge=storage.hash,
            closed=closed,
            seed=storage.seed.digits,
            teams={v.team: teams[v.team].name for v in verdicts if v.team},
            verdicts=verdicts,
        )
        _publish_truth_and_entries(storage, results, storage.private, storage.public)
        scored = dict(_score_all(storage, results))
        for receipt, entry in scored.items():
            storage.public.write(report_key(receipt), entry.whole.report.to_json())
        storage.public.write(RESULTS, to_json(results))
        storage.private.create(FINAL, to_json(_final_leaderboard(storage, results, scored)))
    publish_leaderboard(storage, ledger)
    return read_json(storage.private, FINAL, Leaderboard)


def _publish_truth_and_entries(
    storage: ChallengeStorage, results: FinalResults, source: Root, destination: Root
) -> None:
    """Copy the truth of the blind splits, and the accepted entries that `source` holds."""
    names = {name for c in storage.contracts.values() for name in c.datasets(*c.test_splits)}
    splits = [StoredDataset(storage.public, name) for name in sorted(names)]
    copy_stores([s.truth for s in splits if s.public.manifest.truth_digest], destination)
    list_contents(destination)
    for receipt, entry in accepted(results.verdicts):
        key = entry_key(receipt)
        copy_files(entry, source, key, destination, key)
        destination.write(f"{key}/{MANIFEST}", source.read(f"{key}/{MANIFEST}"))


def _score_all(
    storage: ChallengeStorage, results: FinalResults, published: Mapping[str, Report] | None = None
) -> Iterator[tuple[str, ScoredEntry]]:
    """Each published entry's receipt and scores. `published` are the reports being verified."""
    compared_with = {
        name: next((metric.against for metric in contract.metrics if metric.against), "")
        for name, contract in storage.contracts.items()
    }
    # A degradation needs the same model's report on another contract, so it comes last.
    entries = sorted(accepted(results.verdicts), key=lambda e: bool(compared_with[e[1].contract]))
    counted, seed = counted_entries(storage.rules, results.verdicts), SecretSeed(results.seed)
    reports: dict[str, Report] = {}
    with progress("score", len(entries), "entry") as advance:
        for receipt, entry in entries:
            other = counted[model_key(storage.rules, entry)].get(compared_with[entry.contract])
            is_same_model = other and other[1].model.hash == entry.model.hash
            base = reports.get(other[0]) if other and is_same_model else None
            options = {
                "against": base if base and base.value else None,
                "stored_hash": published[receipt].predictions_hash if published else "",
            }
            with local_copy(entry, storage.public, entry_key(receipt)) as folder:
                try:
                    scored = score_in_child(storage, seed, entry, folder, **options)
                except (InputError, StorageError) as error:
                    raise type(error)(f"The entry {receipt} was not scored. {error}") from error
            reports[receipt] = scored.whole.report.replace(
                status="pre-registered",
                model=entry.model.name,
                model_hash=entry.model.hash or "",
                command="spectrove challenge close",
            )
            yield receipt, scored._replace(whole=Evaluation(reports[receipt], scored.whole.draws))
            advance(1)


def _final_leaderboard(
    storage: ChallengeStorage, results: FinalResults, scored: Mapping[str, ScoredEntry]
) -> Leaderboard:
    scores = {receipt: ranked_scores(entry.whole) for receipt, entry in scored.items()}
    board = compute_leaderboard(storage, results.verdicts, scores, results.teams, is_final=True)
    return replace(board, closed=results.closed, seed=results.seed)


def verify(storage: ChallengeStorage, receipts: Sequence[str]) -> ChallengeVerification:
    """Check the seed, the data, every score and the leaderboard, and that `receipts` count."""
    if not storage.public.exists(RESULTS):
        raise MissingError(
            f"{storage.public} has no {RESULTS}. Scores can be checked from the close."
        )
    results = read_json(storage.public, RESULTS, FinalResults)
    listed = {verdict.receipt for verdict in results.verdicts}
    faults = [f"No published entry has the receipt {r}." for r in receipts if r not in listed]
    try:
        for check in (_data_faults, _entry_faults, _score_faults):
            for fault in check(storage, results):
                faults.append(fault)  # One by one, so that an error loses none.
    except PluginError:
        raise  # This machine lacks something, which is no fault of the challenge.
    except (InputError, IntegrityError, MissingError) as error:
        faults.append(str(error))
    return ChallengeVerification(not faults, storage.hash, len(listed), faults)


def _data_faults(storage: ChallengeStorage, results: FinalResults) -> Iterator[str]:
    seed = SecretSeed(results.seed)
    if results.challenge != storage.hash:
        yield f"{RULES} is not the one under which the entries were scored."
    if seed.commitment != storage.rules.commitment:
        yield "The published seed is not the one that the challenge committed to."
    for name, split in storage.rules.draws.items():
        with scratch_folder() as folder:
            root = Root.at(folder)
            build_source(reseeded(split.recipe, seed, name, "open", storage.context), root)
            if _digests(StoredDataset(root, name)) != _digests(storage.context.dataset(name)):
                yield f"{name} is not what the published seed gives."


def _digests(split: StoredDataset) -> dict[str, str]:
    return split.public.manifest.variable_digests() | split.truth.manifest.variable_digests()


def _entry_faults(storage: ChallengeStorage, results: FinalResults) -> Iterator[str]:
    for receipt, entry in accepted(results.verdicts):
        content = storage.public.read(key := f"{entry_key(receipt)}/{MANIFEST}")
        if receipt_of(content) != receipt or from_json(content, EntryManifest, key) != entry:
            yield f"The entry {receipt} is not the one that this receipt was given for."
        if entry.challenge != storage.hash:
            yield f"The entry {receipt} was made under other rules than those in {RULES}."
    for team, name in results.teams.items():
        own = [verdict for verdict in results.verdicts if verdict.team == team]
        for contract in storage.contracts:
            if tries_left(storage.rules, own, contract) < 0:
                yield f"{name!r} has more scored entries than {contract} allows."


def _score_faults(storage: ChallengeStorage, results: FinalResults) -> Iterator[str]:
    told, scored = {verdict.receipt: verdict.mark for verdict in results.verdicts}, {}
    keys = {receipt: report_key(receipt) for receipt, _ in accepted(results.verdicts)}
    reports = {r: Report.parse(storage.public.read(key), key) for r, key in keys.items()}
    tolerance = 10 ** (1 - OPEN_DIGITS)  # Another processor's last bit can tip the rounding.
    for receipt, entry in _score_all(storage, results, reports):
        scored[receipt], report, place = entry, entry.whole.report, f"{RESULTS}: {receipt}"
        yield from (
            f"{keys[receipt]}: {fault}." for fault in discrepancies(reports[receipt], report)
        )
        # Verdicts that an earlier release gave hold every score of the subset.
        if any(_changes(place, told[receipt], entry.on_subset.scores, tolerance)):
            shown = entry.before_close(storage.contracts[report.contract]).scores
            yield from _changes(place, told[receipt], shown, tolerance)
    board = read_json(storage.public, LEADERBOARD, Leaderboard)
    own = _final_leaderboard(storage, results, scored)
    own = replace(own, spectrove_version=board.spectrove_version)
    yield from _changes(LEADERBOARD, board, own, _TOLERANCE)
    # Another release may lay the same figures out in another way.
    for key, content in board.files().items() if board.spectrove_version == __version__ else ():
        if storage.public.read(key) != content:
            yield f"{key} does not show what {LEADERBOARD} holds."


def _changes(place: str, published: object, own: object, tolerance: float) -> Iterator[str]:
    found = differences(msgspec.to_builtins(published), msgspec.to_builtins(own), "", tolerance)
    return (f"{place}: {key} is given as {a!r:.80}, and is {b!r:.80}." for key, a, b in found)


def copy_challenge(source: Root, destination: Root) -> list[str]:
    """Add a root's challenge, if any, to a mirror of its datasets. Returns notes for the user."""
    if (rules := source.read_if_present(RULES)) is None:
        return []
    storage = ChallengeStorage.with_rules(Context(source), rules)
    name = storage.rules.terms.name
    if (content := source.read_if_present(RESULTS)) is None:
        return [f"The challenge {name} is left out until it is closed."]
    if destination.read_if_present(RULES) not in (None, rules):
        raise InputError(f"{destination} holds another challenge than {name}. Name another root.")
    if destination.read_if_present(RESULTS) != content:
        results = from_json(content, FinalResults, f"{source}/{RESULTS}")
        for key in map(contract_key, storage.contracts):
            destination.write(key, source.read(key))
        _publish_truth_and_entries(storage, results, source, destination)
        reports = [report_key(receipt) for receipt, _ in accepted(results.verdicts)]
        # The results go last, as they say that the copy is whole.
        for key in [*reports, *LEADERBOARD_FILES, RULES, RESULTS]:
            destination.write(key, source.read(key))
    return [f"The challenge {name} is closed, so it is copied whole, its gated truth included."]
