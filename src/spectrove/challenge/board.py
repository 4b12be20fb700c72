"""`leaderboard.json`."""

from typing import Literal

import msgspec

from spectrove.challenge.entries import Model
from spectrove.challenge.rules import Moment
from spectrove.datasets.manifest import Hash
from spectrove.scoring.report import Interval


class Row(msgspec.Struct, frozen=True, kw_only=True):
    place: int
    team: str
    baseline: bool
    model: Model
    value: float | None
    interval: Interval | None
    tied_with: list[int]
    """The places of the rows from which it can't be told apart."""
    scores: dict[str, float | None]
    """The contract's other scores; in the overall table, each contract's primary one."""
    runtime_s: float | None
    receipts: list[str]


class Table(msgspec.Struct, frozen=True, kw_only=True):
    contract: str = ""
    """Empty for the overall table."""
    title: str = ""
    metric: str
    ideal: float | None = 0
    """The score is the better the nearer it is to this; if None, the higher it is."""
    weight: float = 1
    known_faults: str = ""
    rows: list[Row]


class Leaderboard(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1]
    challenge: str
    title: str
    challenge_hash: Hash
    commitment: Hash
    deadline: Moment
    corrections_until: Moment | None
    subset: float
    updated: Moment | None
    """When the latest scored entry arrived."""
    closed: Moment | None
    seed: str | None
    tables: list[Table]
    """The first decides the challenge: the overall one, or that of the only contract."""
    spectrove_version: str
