"""All that settles a gas dataset's values, with no path in it. A manifest stores this."""

from typing import Literal

from spectrove.datasets.schema import Role
from spectrove.documents import Document
from spectrove.gas.simulation.figures import Figure
from spectrove.gas.simulation.instrument import Instrument
from spectrove.gas.simulation.parameters import Technique

SEED_LIMIT = 1 << 128
FILTER_POINTS = 500
"""SPEKTRAN's number of wavenumbers in the integral over an NDIR sensor's filters."""

Line = tuple[float, float, float, float, float, float, float]
"""The columns of `formats.hitran.COLUMNS`."""
Seeding = Literal["spektran", "keyed"]


class Pool(Document, frozen=True, kw_only=True):
    instrument: Instrument
    records: int
    ood: bool = False


class Gas(Document, frozen=True, kw_only=True):
    molecule: str
    concentration_ppm: Figure
    lines: tuple[Line, ...] = ()
    """Empty where the lines are HITRAN's."""


class Oscillation(Document, frozen=True, kw_only=True):
    """One sine, of random phase, in the logarithm of a series' concentration."""

    amplitude_rel: Figure
    period_s: Figure


class Series(Document, frozen=True, kw_only=True):
    scans: int
    interval_s: float
    oscillations: tuple[Oscillation, ...] = ()


class Hitran(Document, frozen=True, kw_only=True):
    """Which of HITRAN's lines are used. Their values may not be passed on, so a hash stands in."""

    range_cm1: tuple[float, float]
    sha256: str


class Definition(Document, frozen=True, kw_only=True):
    generator: Literal["gas"]
    name: str
    role: Role
    seed: str
    """In decimal digits, as JSON readers round large numbers."""
    seeding: Seeding
    pools: tuple[Pool, ...]
    gases: tuple[Gas, ...]
    """The gas to be measured, then its interferents."""
    path_length_m: float
    points: int = 0
    filter_points: int | None = None
    """For NDIR, if it is not `FILTER_POINTS`."""
    series: Series | None = None
    hitran: Hitran | None = None
    inputs: tuple[str, ...] | None = None
    """The signals that a model may read, if not all. The others are oracle values."""
    labels: tuple[str, ...] | None = None
    """The targets, if not all that could be. The others are oracle values."""

    @property
    def technique(self) -> Technique:
        return self.pools[0].instrument.technique

    @property
    def harmonics(self) -> tuple[int, ...]:
        return self.pools[0].instrument.harmonics

    @property
    def records(self) -> int:
        return sum(pool.records for pool in self.pools)

    @property
    def parameter_names(self) -> list[str]:
        """The columns of `instrument_parameters`."""
        return sorted({name for pool in self.pools for name, _ in pool.instrument.figures})
