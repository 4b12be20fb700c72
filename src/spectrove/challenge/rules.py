"""`challenge.json`: all that is settled, and public, before the first entry."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal

import msgspec

from spectrove.datasets.manifest import Hash
from spectrove.datasets.schema import Name
from spectrove.documents import Document
from spectrove.errors import InputError, suggest

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
Phase = Literal["open", "corrections", "over"]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


class Contest(Document, frozen=True, kw_only=True):
    """One contract of a challenge."""

    contract: Name
    hash: Hash
    based_on: Name
    """The contract that the organiser named. A drawn test split makes a new one of it."""
    tries: int
    """How many entries of one team are scored."""
    weight: float
    same_model_as: Name | None = None


class Draw(Document, frozen=True, kw_only=True):
    """A test split that comes from the secret seed."""

    like: Name
    recipe: dict[str, Any]
    """The open recipe, which gives all but the seed."""


class Terms(Document, frozen=True, kw_only=True):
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

    @property
    def end(self) -> datetime:
        return self.corrections_until or self.deadline

    def phase(self, moment: datetime) -> Phase:
        return "open" if moment <= self.deadline else "over" if moment > self.end else "corrections"


class Challenge(Document, frozen=True, kw_only=True):
    format: Literal[1]
    terms: Terms
    contests: tuple[Contest, ...]
    draws: dict[Name, Draw]
    commitment: Hash
    """The SHA-256 of the secret seed's 32 hexadecimal digits."""

    def contest(self, name: str) -> Contest:
        known = {key: each for each in self.contests for key in (each.based_on, each.contract)}
        if name not in known:
            raise InputError(f"{self.terms.name} has no contract {name!r}. {suggest(name, known)}")
        return known[name]


def now() -> datetime:
    return datetime.now(UTC)


def parse_moment(text: str, start: datetime) -> datetime:
    """An ISO time (UTC unless it says otherwise), the end of a UTC day, or a span after `start`.

    >>> shown(parse_moment("36h", parse_moment("2031-03-01", now())))
    '2031-03-03 11:59:59 UTC'
    """
    text = text.strip()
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


def shown(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
