"""The definition of a gas dataset, as its manifest stores it, and the variables that it has."""

from typing import Annotated, Any, Literal

import msgspec

from spectrove.datasets.schema import Description, Role, Variable
from spectrove.documents import Document
from spectrove.errors import InputError, suggest
from spectrove.gas import variable_names as names
from spectrove.gas.simulation.instrument import Instrument
from spectrove.gas.simulation.parameters import Setting, Technique

SEED_LIMIT = 1 << 128
FILTER_POINTS = 500
"""SPEKTRAN's number of wavenumbers in the integral over an NDIR sensor's filters."""

_Position = Annotated[float, msgspec.Meta(ge=1, lt=1e6)]
_Size = Annotated[float, msgspec.Meta(ge=0, lt=1e6)]
_Signed = Annotated[float, msgspec.Meta(gt=-1e6, lt=1e6)]
Line = tuple[_Position, _Size, _Size, _Size, _Signed, _Signed, _Signed]
"""The columns of `numerics.hitran.COLUMNS`."""
Seeding = Literal["spektran", "keyed"]


class Pool(Document, frozen=True, kw_only=True):
    """An instrument, and how many of the dataset's records it measures."""

    instrument: Instrument
    records: int
    ood: bool = False


class Gas(Document, frozen=True, kw_only=True):
    molecule: str
    concentration_ppm: Setting
    lines: tuple[Line, ...] = ()
    """Empty where the lines are HITRAN's."""


class Oscillation(Document, frozen=True, kw_only=True):
    """One sine, of random phase, in the logarithm of a series' concentration."""

    amplitude_rel: Setting
    period_s: Setting


class Series(Document, frozen=True, kw_only=True):
    scans: int
    interval_s: float
    oscillations: tuple[Oscillation, ...] = ()


class Hitran(Document, frozen=True, kw_only=True):
    """Which of HITRAN's lines are used. Their values may not be passed on, so a hash stands in."""

    range_cm1: tuple[float, float]
    sha256: str


class GasDefinition(Document, frozen=True, kw_only=True):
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
    def scans(self) -> int:
        """The records in a time series, or 1 where there is none."""
        return self.series.scans if self.series else 1

    @property
    def parameter_names(self) -> list[str]:
        """The columns of `instrument_parameters`."""
        return sorted({name for pool in self.pools for name, _ in pool.instrument.figures})


def describe(definition: GasDefinition, origin: str, **about: Any) -> Description:
    """The description of a definition's dataset. `about` holds its name, title and the like."""
    sizes = {"record": definition.records, "sample": definition.points}
    sizes["parameter"] = len(definition.parameter_names)
    attrs = {
        "technique": definition.technique,
        "molecule": definition.gases[0].molecule,
        "path_length_m": definition.path_length_m,
        "scan_interval_s": definition.series and definition.series.interval_s,
        "filter_points": definition.filter_points,
        "lines_sha256": definition.hitran and definition.hitran.sha256,
    }
    return Description(
        role=definition.role,
        sizes={dim: size for dim, size in sizes.items() if size},
        variables=_variables(definition, origin),
        recipe=msgspec.json.decode(msgspec.json.encode(definition)),
        attrs={key: value for key, value in attrs.items() if value is not None},
        **about,
    )


def _variables(definition: GasDefinition, origin: str) -> dict[str, Variable]:
    molecules = [gas.molecule for gas in definition.gases]
    amounts = {names.CONCENTRATION: molecules[0]}
    if len(molecules) > 1:
        amounts |= {names.concentration_name(molecule): molecule for molecule in molecules}
    targets = [*amounts, "temperature_K"]
    auxiliary = ["series", "time"] if definition.series else []
    if definition.technique == "TDLAS-DA":
        signals, targets = ["raw_scan"], [*targets, "absorbance_clean"]
    elif definition.technique == "NDIR":
        signals = ["ratio", "active_channel", "reference_channel"]
        auxiliary = [*names.DATA_SHEET, "filter_shape", "ratio_clean", *auxiliary]
    else:
        signals = [f"demod_{harmonic}f" for harmonic in definition.harmonics]
        signals += ["ratio_2f1f"] if definition.harmonics[:2] == (1, 2) else []
    if any(pool.ood for pool in definition.pools):
        targets.append("ood_label")
    known = names.VARIABLES | {name: names.concentration(gas) for name, gas in amounts.items()}
    # Signals and targets that the recipe does not choose become oracle values.
    for key, offered in {"inputs": signals, "labels": targets}.items():
        chosen = getattr(definition, key)
        for name in chosen or ():
            if name not in offered:
                raise InputError(f"{origin}: {key}: {name!r} is unknown. {suggest(name, offered)}")
        for name in () if chosen is None else set(offered) - set(chosen):
            known[name] = msgspec.structs.replace(known[name], kind="oracle")
    held = ["record_id", *signals, *auxiliary, *targets, "instrument", "pressure_atm", "stream"]
    parameters = names.instrument_parameters(definition.parameter_names)
    return {name: known[name] for name in held} | {"instrument_parameters": parameters}
