"""The verdicts on entries: the ledger that holds them, and the rules of entry that give them.

The ledger is numbered files in the private root. To add record n, a process must have read all
before it and be the first to create its file. So every decision is made in full knowledge of the
earlier ones, with no lock that a crash could leave.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Annotated, Literal

import msgspec

from spectrove.challenge.entries import RECEIPT, EntryManifest
from spectrove.challenge.rules import JsonFile, Moment, Rules, format_time
from spectrove.documents import Document
from spectrove.errors import InputError, IntegrityError, MissingError, first_few
from spectrove.io.roots import Root, in_parallel
from spectrove.scoring.report import Interval

LEDGER = "challenge/ledger"
_RECORD = LEDGER + "/{:08}.json"

VerdictStatus = Literal["scored", "repeated", "refused"]
ModelKey = tuple[str, str]
"""A row of the leaderboard: a team, and one of its models."""
ModelEntries = dict[str, tuple[str, EntryManifest]]
"""By contract, the receipt and the manifest of one model's entry."""


class EntryScores(Document, frozen=True, kw_only=True):
    """An entry's scores, with no breakdown and no count."""

    scores: dict[str, float | None]
    intervals: dict[str, Interval]
    runtime_s: float | None = None


class EntryVerdict(JsonFile, frozen=True):
    """What a team is told of an entry."""

    receipt: Annotated[str, msgspec.Meta(pattern=rf"\A{RECEIPT.pattern}\Z")]
    team: str
    received: Moment
    status: VerdictStatus
    """Only `scored` costs a try. `repeated` has the files of an entry that was scored."""
    claim: EntryManifest | None = None
    """Absent where the team's signature is not on it."""
    reason: str = ""
    mark: EntryScores | None = None
    """On the secret subset."""


class LedgerRecord(JsonFile, frozen=True, kw_only=True):
    verdict: EntryVerdict | None = None
    email: str = ""
    draws: list[float | None] = []
    """The primary score's bootstrap values, from which ties follow."""
    closed: Moment | None = None
    """Set in the last record, which has no verdict."""


class Ledger:
    """The records of a challenge, as far as this process has read them."""

    def __init__(self, private: Root) -> None:
        self._root = private
        self.records: list[LedgerRecord] = []
        self.refresh()

    @property
    def verdicts(self) -> list[EntryVerdict]:
        return [record.verdict for record in self.records if record.verdict]

    @property
    def closed(self) -> Moment | None:
        return self.records[-1].closed if self.records else None

    def of_team(self, team: str) -> list[EntryVerdict]:
        return [verdict for verdict in self.verdicts if verdict.team == team]

    def refresh(self) -> bool:
        """Read what others have added, and say whether there was any."""
        names = [name.removesuffix(".json") for name in self._root.children(LEDGER)]
        count = max((int(name) + 1 for name in names if name.isdigit()), default=0)
        added = in_parallel(self._read, range(len(self.records), count), self._root)
        self.records += added
        return bool(added)

    def append(self, record: LedgerRecord) -> bool:
        """Add a record, unless another came first: then that is read, to decide again."""
        number = len(self.records)
        is_added = self._root.create(_RECORD.format(number), record.to_json())
        self.records.append(record if is_added else self._read(number))
        return is_added

    def _read(self, number: int) -> LedgerRecord:
        try:
            return LedgerRecord.read(self._root, key := _RECORD.format(number))
        except MissingError:
            raise IntegrityError(f"{self._root}/{key} was removed. Put it back.") from None


def model_key(rules: Rules, entry: EntryManifest) -> ModelKey:
    """A team that may enter only one model may rename it."""
    is_named = rules.terms.models > 1 or not entry.team
    return entry.team, " ".join(entry.model.name.casefold().split()) if is_named else ""


def accepted(verdicts: Iterable[EntryVerdict]) -> Iterator[tuple[str, EntryManifest]]:
    """The receipt and the manifest of each entry that was not refused."""
    return ((v.receipt, v.claim) for v in verdicts if v.claim and v.status != "refused")


def tries_left(rules: Rules, earlier: Iterable[EntryVerdict], contract: str) -> int:
    used = sum(v.status == "scored" for v in earlier if v.claim and v.claim.contract == contract)
    return rules.of_contract(contract).tries - used


def counted_entries(rules: Rules, verdicts: Iterable[EntryVerdict]) -> dict[ModelKey, ModelEntries]:
    """Each model's latest entries, but for any whose model hash is no longer the required one."""
    latest: dict[ModelKey, ModelEntries] = {}
    for receipt, entry in accepted(verdicts):
        entries = latest.setdefault(model_key(rules, entry), {})
        entries.pop(entry.contract, None)
        entries[entry.contract] = (receipt, entry)
    return {
        key: {name: own[name] for name in own if _has_same_model(rules, own[name][1], own)}
        for key, own in latest.items()
    }


def _has_same_model(rules: Rules, entry: EntryManifest, entries: ModelEntries) -> bool:
    other = rules.of_contract(entry.contract).same_model_as
    if not (other and rules.terms.require_model_hash):
        return True
    return other in entries and entries[other][1].model.hash == entry.model.hash


def judge(
    rules: Rules, earlier: Sequence[EntryVerdict], entry: EntryManifest, received: datetime
) -> VerdictStatus:
    """How an entry counts, if its files are sound. Raises `InputError` where it breaks a rule.

    It depends only on the arguments, of which `earlier` are the verdicts on the team's entries.
    """
    terms, contest = rules.terms, rules.of_contract(entry.contract)
    if terms.phase(received) == "over":
        raise InputError(f"It is too late: entries were taken until {format_time(terms.end)}.")
    in_time = (v.claim for v in earlier if v.claim and v.received <= terms.deadline)
    correctable = {(model_key(rules, other), other.contract) for other in in_time}
    if received > terms.deadline and (model_key(rules, entry), entry.contract) not in correctable:
        raise InputError(
            f"It is too late: since {format_time(terms.deadline)}, only what was sent by then for "
            "the same model and contract can be corrected."
        )
    _check_model(rules, earlier, entry)
    sent = [(other.contract, other.predictions, other.files) for _, other in accepted(earlier)]
    if (entry.contract, entry.predictions, entry.files) in sent:
        return "repeated"
    if tries_left(rules, earlier, entry.contract) <= 0:
        raise InputError(
            f"Your team has no try left for {contest.contract}, which allows {contest.tries}. Its "
            "latest scored entry stands."
        )
    return "scored"


def _check_model(rules: Rules, earlier: Sequence[EntryVerdict], entry: EntryManifest) -> None:
    terms, key = rules.terms, model_key(rules, entry)
    if terms.require_code and not entry.model.code:
        raise InputError(f"{terms.name} requires a link to code. Add 'url' to metadata.json.")
    if terms.require_model_hash and not entry.model.hash:
        raise InputError(f"{terms.name} requires the model's hash. Pass --model-file.")
    models = {model_key(rules, other): other.model.name for _, other in accepted(earlier)}
    if key not in models and len(models) >= terms.models:
        raise InputError(
            f"Your team has entered its {terms.models} models: {first_few(models.values())}. Put "
            "one of these names in metadata.json."
        )
    if not _has_same_model(rules, entry, counted_entries(rules, earlier).get(key, {})):
        first = rules.of_contract(entry.contract).same_model_as
        raise InputError(
            f"{entry.contract} takes the model that stands for {first}. Enter {first} first, with "
            "the same --model-file."
        )
