"""What is settled before the first entry: the public rules, and the secret seed."""

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self

import msgspec

from spectrove.datasets.manifest import Hash
from spectrove.datasets.schema import Name
from spectrove.documents import Document
from spectrove.errors import InputError, IntegrityError, suggest
from spectrove.io.roots import Root

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
Phase = Literal["open", "corrections", "over", "closed"]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_SEED_BYTES = 16


class JsonFile(Document, frozen=True, kw_only=True, tag_field="format", tag=1):
    """A JSON file of a challenge. Its first key is the version of its format."""

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    @classmethod
    def parse(cls, content: bytes, origin: str) -> Self:
        try:
            return msgspec.json.decode(content, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise IntegrityError(
                f"{origin} is damaged, or is from a later release ({error!s:.200}). Restore it, or "
                "upgrade spectrove."
            ) from error

    @classmethod
    def read(cls, root: Root, key: str) -> Self:
        return cls.parse(root.read(key), f"{root}/{key}")


class ContractRules(Document, frozen=True):
    """One contract of a challenge."""

    contract: Name
    hash: Hash
    based_on: Name
    """The contract that the organiser named. A drawn test split makes a new one of it."""
    tries: int
    """How many entries of one team are scored."""
    weight: float
    same_model_as: Name | None = None


class SecretSplit(Document, frozen=True, kw_only=True):
    """A test split that comes from the secret seed."""

    like: Name
    recipe: dict[str, Any]
    """The open recipe, which gives all but the seed."""


class ChallengeTerms(Document, frozen=True, kw_only=True):
    """The organiser's choices."""

    name: Name
    title: str
    inbox: str
    deadline: Moment
    corrections_until: Moment | None
    models: int
    """How many named models a team may enter."""
    subset: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    """The share of the test set that is scored until the close."""
    require_code: bool
    require_model_hash: bool

    def __post_init__(self) -> None:
        if self.end < self.deadline:
            raise ValueError("corrections would end before the deadline. Give a later time.")

    @property
    def end(self) -> datetime:
        return self.corrections_until or self.deadline

    def phase(self, moment: datetime) -> Phase:
        return "open" if moment <= self.deadline else "over" if moment > self.end else "corrections"


class Rules(JsonFile, frozen=True):
    """`challenge.json`."""

    terms: ChallengeTerms
    contests: tuple[ContractRules, ...]
    draws: dict[Name, SecretSplit]
    commitment: Hash
    """The SHA-256 of the secret seed's 32 hexadecimal digits."""

    def of_contract(self, name: str) -> ContractRules:
        """By its name in the challenge, or that of the contract which it is based on."""
        known = {key: c for c in self.contests for key in (c.based_on, c.contract)}
        if name not in known:
            raise InputError(f"{self.terms.name} has no contract {name!r}. {suggest(name, known)}")
        return known[name]


@dataclass(frozen=True)
class SecretSeed:
    """What the test splits and the scored subset are drawn from. It is published at the close."""

    digits: str = field(default_factory=lambda: secrets.token_hex(_SEED_BYTES), repr=False)

    @property
    def commitment(self) -> str:
        return sha256(self.digits.encode())

    def key(self, purpose: str) -> bytes:
        """A key for one purpose, which tells nothing of the seed or of any other key."""
        return hmac.digest(self.digits.encode(), purpose.encode(), "sha256")[:_SEED_BYTES]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def now() -> datetime:
    return datetime.now(UTC)


def parse_time(given: str | date, start: datetime) -> datetime:
    """An ISO time (UTC unless it says otherwise), the end of a UTC day, or a span after `start`.

    >>> format_time(parse_time("36h", parse_time("2031-03-01", now())))
    '2031-03-03 11:59:59 UTC'
    """
    text = given.isoformat() if isinstance(given, date) else given.strip()
    try:
        if span := re.fullmatch(r"\+?(\d+) ?([smhd])", text):
            return start.replace(microsecond=0) + timedelta(0, int(span[1]) * _SECONDS[span[2]])
        if len(text) <= len("2031-03-01"):
            return datetime.combine(date.fromisoformat(text), time(23, 59, 59), UTC)
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"{text!r} is no time. Write 2031-03-01, 2031-03-01T12:00+01:00, or a span such as 30d."
        ) from None


def format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
