"""Teams and their tokens. A token signs entries, and is itself stored and sent nowhere."""

import hmac
import re
import secrets
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from spectrove.challenge import dropbox, stored
from spectrove.challenge.entries import without_addresses
from spectrove.challenge.venue import RULES, Venue
from spectrove.documents import Document
from spectrove.errors import InputError, IntegrityError, suggest
from spectrove.io.roots import in_parallel

MAX_NAME = 100

_FOLDER = "challenge/teams"
_TOKEN = re.compile(r"spectrove_(?P<challenge>[0-9a-f]{32})_(?P<team>[0-9a-f]{16})_[0-9a-f]{32}")


class Team(Document, frozen=True, kw_only=True):
    """In the private root."""

    format: Literal[1]
    name: str
    key: str
    """What its entries are signed with."""


@dataclass(frozen=True)
class Token:
    team: str
    key: str = field(repr=False)

    @classmethod
    def checked(cls, text: str, venue: Venue) -> Self:
        """The token, if it is a team's in this challenge. No message repeats any of it."""
        parts = _TOKEN.search(text)
        key = _signing_key(parts[0]) if parts else ""
        known = parts and venue.public.read_if_present(_proof_key(parts["team"]))
        if not parts or known != _proof(key):
            raise InputError(
                f"That is no token of {venue.challenge.terms.name}. Copy all of it again, or ask "
                "the organiser for a new one."
            )
        if not venue.hash.startswith(parts["challenge"]):
            raise IntegrityError(
                f"{venue.public}/{RULES} was edited after your invitation. Tell the organiser."
            )
        return cls(parts["team"], key)


def team_id(name: str) -> str:
    """What stands for a team in paths and policies. Names that differ only in case share it."""
    return stored.sha256(unicodedata.normalize("NFKC", _tidy(name)).casefold().encode())[:16]


def invite(venue: Venue, name: str, *, replace: bool = False, users: Sequence[str] = ()) -> str:
    """Enrol a team, and return its token. With `replace`, the new token ends its earlier one.

    `users` are the Unix accounts that get the team's part of a local inbox.
    """
    name = _tidy(name)
    if not 0 < len(name) <= MAX_NAME or not name.isprintable() or without_addresses(name) != name:
        raise InputError(
            f"{name!r:.120} can't be published as a team's name. Use 1 to {MAX_NAME} printable "
            "characters, and no e-mail address."
        )
    team, accounts = team_id(name), dropbox.accounts(venue.inbox, users)
    token = f"spectrove_{venue.hash[:32]}_{team}_{secrets.token_hex(16)}"
    content = stored.encode(Team(format=1, name=name, key=_signing_key(token)))
    if replace:
        if team not in (known := invited(venue)):
            remedy = suggest(name, [each.name for each in known.values()])
            raise InputError(f"No team called {name!r} has a token to replace. {remedy}")
        venue.private.write(f"{_FOLDER}/{team}.json", content)
    elif not venue.private.create(f"{_FOLDER}/{team}.json", content):
        raise InputError(
            f"A team called {name!r} is invited already. Choose another name, or pass --replace "
            "to give it a new token."
        )
    dropbox.mend(venue.inbox)
    if accounts:
        dropbox.assign(venue.inbox, team, accounts)
    venue.public.write(_proof_key(team), _proof(_signing_key(token)))
    return token


def invited(venue: Venue) -> dict[str, Team]:
    """The teams by id."""
    names = [name for name in venue.private.children(_FOLDER) if name.endswith(".json")]
    teams = in_parallel(
        lambda name: stored.read(venue.private, f"{_FOLDER}/{name}", Team), names, venue.private
    )
    return {name.removesuffix(".json"): team for name, team in zip(names, teams, strict=True)}


def _tidy(name: str) -> str:
    return " ".join(name.split())


def _signing_key(token: str) -> str:
    return hmac.new(token.encode(), b"signing key", "sha256").hexdigest()


def _proof_key(team: str) -> str:
    return f"{_FOLDER}/{team}.sha256"


def _proof(key: str) -> bytes:
    """Lets `submit` tell a mistyped token at once. It signs nothing."""
    return stored.sha256(key.encode()).encode()
