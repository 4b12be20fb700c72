"""The one record of a challenge: numbered files in the private root, each written exclusively.

To add record n, a process must have read all before it and be the first to create its file. So
every decision is made in full knowledge of the earlier ones, with no lock that a crash could leave.
"""

from typing import Literal

from spectrove.challenge import stored
from spectrove.challenge.entries import Claim, Receipt
from spectrove.challenge.rules import Moment
from spectrove.documents import Document
from spectrove.errors import IntegrityError
from spectrove.io.roots import Root, in_parallel
from spectrove.scoring.report import Interval

LEDGER = "challenge/ledger"

Status = Literal["scored", "repeated", "refused"]
Draws = list[float | None]
"""The primary score's bootstrap values, from which ties follow."""


class Mark(Document, frozen=True, kw_only=True):
    """An entry's scores, with no breakdown and no count."""

    scores: dict[str, float | None]
    intervals: dict[str, Interval]
    runtime_s: float | None = None


class Verdict(Document, frozen=True, kw_only=True):
    """What a team is told of an entry."""

    format: Literal[1]
    receipt: Receipt
    team: str
    received: Moment
    status: Status
    """Only `scored` costs a try. `repeated` has the files of an entry that was scored."""
    claim: Claim | None = None
    """Absent where the team's signature is not on it."""
    reason: str = ""
    mark: Mark | None = None
    """On the secret subset."""


class Record(Document, frozen=True, kw_only=True):
    format: Literal[1]
    verdict: Verdict | None = None
    email: str = ""
    draws: Draws = []
    closed: Moment | None = None
    """Set in the last record, which has no verdict."""


class Ledger:
    def __init__(self, private: Root) -> None:
        self._root = private
        self.records: list[Record] = []
        self.refresh()

    @property
    def verdicts(self) -> list[Verdict]:
        return [each.verdict for each in self.records if each.verdict]

    @property
    def closed(self) -> Moment | None:
        return self.records[-1].closed if self.records else None

    def of_team(self, team: str) -> list[Verdict]:
        return [each for each in self.verdicts if each.team == team]

    def refresh(self) -> bool:
        """Read what others have added, and say whether there was any."""
        names = [name.removesuffix(".json") for name in self._root.children(LEDGER)]
        count = max((int(name) + 1 for name in names if name.isdigit()), default=0)
        added = in_parallel(self._read, range(len(self.records), count), self._root)
        self.records += added
        return bool(added)

    def append(self, record: Record) -> bool:
        """Add a record, unless another came first: then that is read, to decide again."""
        number = len(self.records)
        if self._root.create(_key(number), stored.encode(record)):
            self.records.append(record)
            return True
        self.records.append(self._read(number))
        return False

    def _read(self, number: int) -> Record:
        content = self._root.read_if_present(_key(number))
        if content is None:
            raise IntegrityError(f"{self._root}/{_key(number)} was removed. Put it back.")
        return stored.decode(content, Record, f"{self._root}/{_key(number)}")


def _key(number: int) -> str:
    return f"{LEDGER}/{number:08}.json"
