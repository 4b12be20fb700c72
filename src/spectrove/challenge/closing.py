"""The close: the seed, the truth and the entries become public, and all is scored in full.

From then on, anyone can verify the challenge by the same computation, or archive it.
"""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from spectrove.building.builder import build_source
from spectrove.catalogs.index import contract_key, list_contents
from spectrove.catalogs.mirroring import copy_stores
from spectrove.challenge import ledger, scores
from spectrove.challenge.blinding import reseeded
from spectrove.challenge.entries import MANIFEST, Entry, EntryManifest, scratch_folder
from spectrove.challenge.evaluating import evaluate
from spectrove.challenge.inbox import invited
from spectrove.challenge.leaderboard import LEADERBOARD, LEADERBOARD_FILES, Leaderboard, plain_text
from spectrove.challenge.rules import JsonFile, Moment, SecretSeed, format_time, now
from spectrove.challenge.standings import compute_leaderboard, publish_leaderboard
from spectrove.challenge.storage import FINAL, RESULTS, RULES, ChallengeStorage, entry_key
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import Hash
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError, IntegrityError, MissingError, PluginError, StorageError
from spectrove.io.roots import Root, file_at, root_at
from spectrove.progress import progress
from spectrove.scoring.report import Report, differences, discrepancies
from spectrove.version import __version__

_TOLERANCE = 1e-6
_REPORT = "challenge/reports/{}.json"


class FinalResults(JsonFile, frozen=True, kw_only=True):
    """`results.json`, which the close publishes."""

    challenge: Hash
    closed: Moment
    seed: str
    teams: dict[str, str]
    """The names of those with an entry, by id."""
    verdicts: list[ledger.EntryVerdict]
    """Of every entry that was not refused, in order."""

    def entries(self, root: Root) -> Iterator[tuple[str, Entry]]:
        """Each accepted entry's receipt, and the entry as `root` holds it."""
        for receipt, manifest in ledger.accepted(self.verdicts):
            folder = entry_key(receipt)
            yield receipt, Entry(manifest, root.read(f"{folder}/{MANIFEST}"), root, folder)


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
    records, end = ledger.Ledger(storage.private), storage.rules.terms.end
    if not records.closed:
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
    while not (closed := records.closed):
        records.append(ledger.LedgerRecord(closed=now()))
    if not storage.private.exists(FINAL):
        verdicts = [verdict for verdict in records.verdicts if verdict.status != "refused"]
        names = {team.id: team.name for team in invited(storage)}
        results = FinalResults(
            challenge=storage.hash,
            closed=closed,
            seed=storage.seed.digits,
            teams={v.team: names[v.team] for v in verdicts if v.team},
            verdicts=verdicts,
        )
        _publish_truth_and_entries(storage, results, storage.private, storage.public)
        scored, board = _score_all(storage, results)
        for receipt, entry in scored.items():
            storage.public.write(_REPORT.format(receipt), entry.whole.report.to_json())
        storage.public.write(RESULTS, results.to_json())
        storage.private.create(FINAL, board.to_json())
    publish_leaderboard(storage, records)
    return Leaderboard.read(storage.private, FINAL)


def _publish_truth_and_entries(
    storage: ChallengeStorage, results: FinalResults, source: Root, destination: Root
) -> None:
    """Copy the truth of the blind splits, and the accepted entries that `source` holds."""
    names = {name for c in storage.contracts.values() for name in c.datasets(*c.test_splits)}
    splits = [StoredDataset(storage.public, name) for name in sorted(names)]
    copy_stores([s.truth for s in splits if s.public.manifest.truth_digest], destination)
    list_contents(destination)
    for _, entry in results.entries(source):
        entry.copy_to(destination, entry.folder)


def _score_all(
    storage: ChallengeStorage, results: FinalResults, published: Mapping[str, Report] | None = None
) -> tuple[dict[str, scores.ScoredEntry], Leaderboard]:
    """The scores by receipt, and the final leaderboard. `published` are reports being verified."""
    against = {
        name: next((metric.against for metric in contract.metrics if metric.against), "")
        for name, contract in storage.contracts.items()
    }
    entries = list(results.entries(storage.public))
    # A degradation needs the same model's report on another contract, so it comes last.
    entries.sort(key=lambda item: bool(against[item[1].manifest.contract]))
    counted = ledger.counted_entries(storage.rules, results.verdicts)
    scored: dict[str, scores.ScoredEntry] = {}
    with progress("score", len(entries), "entry") as advance:
        for receipt, entry in entries:
            model, contract = entry.manifest.model, entry.manifest.contract
            other = counted[ledger.model_key(storage.rules, entry.manifest)].get(against[contract])
            base = scored.get(other[0]) if other and other[1].model.hash == model.hash else None
            options = {
                "against": base.whole.report if base and base.whole.report.value else None,
                "stored_hash": published[receipt].predictions_hash if published else "",
            }
            with scratch_folder() as folder:
                copy = entry.copy_to(*file_at(folder))
                try:
                    scored[receipt] = scores.score_in_child(storage, copy, **options)
                except (InputError, StorageError) as error:
                    raise type(error)(f"The entry {receipt} was not scored. {error}") from error
            advance(1)
    ranked = {receipt: scores.ranked_scores(found.whole) for receipt, found in scored.items()}
    board = compute_leaderboard(storage, results.verdicts, ranked, results.teams, is_final=True)
    return scored, replace(board, closed=results.closed, seed=results.seed)


def verify(storage: ChallengeStorage, receipts: Sequence[str]) -> ChallengeVerification:
    """Check the seed, the data, every score and the leaderboard, and that `receipts` count."""
    if not storage.public.exists(RESULTS):
        raise MissingError(
            f"{storage.public} has no {RESULTS}. Scores can be checked from the close."
        )
    results = FinalResults.read(storage.public, RESULTS)
    storage.seed = SecretSeed(results.seed)  # In place of the private root's.
    listed = {verdict.receipt for verdict in results.verdicts}
    faults = [f"No published entry has the receipt {r}." for r in receipts if r not in listed]
    try:
        for check in (_data_faults, _entry_faults, _score_faults):
            faults += check(storage, results)
    except PluginError:
        raise  # This machine lacks something, which is no fault of the challenge.
    except (InputError, IntegrityError, MissingError) as error:
        faults.append(str(error))
    return ChallengeVerification(not faults, storage.hash, len(listed), faults)


def _data_faults(storage: ChallengeStorage, results: FinalResults) -> Iterator[str]:
    if results.challenge != storage.hash:
        yield f"{RULES} is not the one under which the entries were scored."
    if storage.seed.commitment != storage.rules.commitment:
        yield "The published seed is not the one that the challenge committed to."
    for name, split in storage.rules.draws.items():
        with scratch_folder() as folder:
            source = reseeded(split.recipe, storage.seed, name, "open", storage.context)
            build_source(source, root := root_at(folder))
            if _digests(StoredDataset(root, name)) != _digests(storage.context.dataset(name)):
                yield f"{name} is not what the published seed gives."


def _digests(split: StoredDataset) -> dict[str, str]:
    return split.public.manifest.variable_digests() | split.truth.manifest.variable_digests()


def _entry_faults(storage: ChallengeStorage, results: FinalResults) -> Iterator[str]:
    for receipt, entry in results.entries(storage.public):
        stated = EntryManifest.parse(entry.content, f"{entry.folder}/{MANIFEST}")
        if entry.receipt != receipt or stated != entry.manifest:
            yield f"The entry {receipt} is not the one that this receipt was given for."
        if entry.manifest.challenge != storage.hash:
            yield f"The entry {receipt} was made under other rules than those in {RULES}."
    for team, name in results.teams.items():
        own = [verdict for verdict in results.verdicts if verdict.team == team]
        for contract in storage.contracts:
            if ledger.tries_left(storage.rules, own, contract) < 0:
                yield f"{name!r} has more scored entries than {contract} allows."


def _score_faults(storage: ChallengeStorage, results: FinalResults) -> Iterator[str]:
    told = {verdict.receipt: verdict.mark for verdict in results.verdicts}
    keys = {receipt: _REPORT.format(receipt) for receipt in told}
    reports = {r: Report.parse(storage.public.read(key), key) for r, key in keys.items()}
    tolerance = 10 ** (1 - scores.OPEN_DIGITS)  # Another processor's last bit can tip the rounding.
    scored, own = _score_all(storage, results, reports)
    for receipt, entry in scored.items():
        for fault in discrepancies(reports[receipt], entry.whole.report):
            yield f"{keys[receipt]}: {fault}."
        # Verdicts that an earlier release gave hold every score of the subset.
        if any(_changes(receipt, told[receipt], entry.on_subset, tolerance)):
            yield from _changes(f"{RESULTS}: {receipt}", told[receipt], entry.shown[0], tolerance)
    board = Leaderboard.read(storage.public, LEADERBOARD)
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
    """Add a root's challenge to a mirror of its datasets. Returns notes for the user."""
    storage = ChallengeStorage(Context(source), rules := source.read(RULES))
    name = storage.rules.terms.name
    if (content := source.read_if_present(RESULTS)) is None:
        return [f"The challenge {name} is left out until it is closed."]
    if destination.read_if_present(RULES) not in (None, rules):
        raise InputError(f"{destination} holds another challenge than {name}. Name another root.")
    if destination.read_if_present(RESULTS) != content:
        results = FinalResults.parse(content, f"{source}/{RESULTS}")
        for key in map(contract_key, storage.contracts):
            destination.write(key, source.read(key))
        _publish_truth_and_entries(storage, results, source, destination)
        reports = [_REPORT.format(verdict.receipt) for verdict in results.verdicts]
        # The results go last, as they say that the copy is whole.
        for key in [*reports, *LEADERBOARD_FILES, RULES, RESULTS]:
            destination.write(key, source.read(key))
    return [f"The challenge {name} is closed, so it is copied whole, its gated truth included."]
