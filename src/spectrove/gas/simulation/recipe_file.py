"""The keys of a gas recipe, which are SPEKTRAN's and a few more, and the dataset they define."""

import math
from typing import Annotated, Any, Literal

from msgspec import Meta

from spectrove.building.generator import Recipe
from spectrove.datasets.context import Context
from spectrove.datasets.schema import MAX_ROWS, Role, check_name, role_in_name
from spectrove.documents import Document
from spectrove.errors import InputError, suggest
from spectrove.gas.simulation import definition as stored
from spectrove.gas.simulation.instrument import MAX_LIST, find_instrument, read_instrument
from spectrove.gas.simulation.line_lists import DEMO_LINES, MAX_LINES
from spectrove.gas.simulation.parameters import Distribution, Technique, bounding_values
from spectrove.numerics.molecules import molecules

MAX_FILTER_POINTS = 2_000_000
_HALF_WIDTH_PER_ATM = 0.06
_DOPPLER_SHARE = 1e-6
"""Typical half-widths of a line: in cm⁻¹ from collisions, and as a share of its wavenumber."""

_Count = Annotated[int, Meta(ge=1, le=MAX_ROWS)]
_Ppm = Annotated[float, Meta(ge=0, le=1e6)]
_Instrument = str | dict[str, Any]
_Instruments = _Instrument | Annotated[list[_Instrument], Meta(min_length=1, max_length=256)]

_SERIES_KEYS = ("instrument_config", "n_series", "n_scans_per_series", "scan_interval_s")
_PLAIN_KEYS = ("instrument_config", "n_records")
_OOD_KEYS = tuple(f"{key}_{group}" for key in _PLAIN_KEYS for group in ("in_dist", "ood"))


class Concentration(Document, frozen=True, kw_only=True):
    low: _Ppm
    high: _Ppm
    log_uniform: bool = True

    def __post_init__(self) -> None:
        self.setting()

    def setting(self) -> Distribution:
        return Distribution(
            dist="loguniform" if self.log_uniform else "uniform", low=self.low, high=self.high
        )


class Species(Document, frozen=True, kw_only=True):
    molecule: str
    concentration_ppm: _Ppm | Concentration
    lines: Annotated[tuple[stored.Line, ...], Meta(max_length=MAX_LINES)] = ()
    off_line: bool = False
    """Whether the scan is meant to lie far from all of this gas's lines."""

    def __post_init__(self) -> None:
        if self.molecule not in molecules():
            remedy = suggest(self.molecule.upper(), molecules())
            raise ValueError(f"the molecule {self.molecule!r} is unknown. {remedy}")


class Mixture(Species, frozen=True, kw_only=True):
    molecule: str = "CH4"
    concentration_ppm: _Ppm | Concentration = Concentration(low=1, high=1000)
    path_length_m: Annotated[float, Meta(gt=0, le=1e7)] = 10.0
    matrix_gas: str = ""
    interferents: Annotated[tuple[Species, ...], Meta(max_length=MAX_LIST)] = ()
    oscillations: Annotated[tuple[stored.Oscillation, ...], Meta(max_length=MAX_LIST)] = ()

    @property
    def species(self) -> tuple[Species, ...]:
        return (self, *self.interferents)

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [gas.molecule for gas in self.species]
        if len(set(names)) < len(names):
            raise ValueError(f"the molecules are {', '.join(names)}. Name each once.")
        for sine in self.oscillations:
            if not all(0 < period < 1e12 for period in bounding_values(sine.period_s)):
                raise ValueError("oscillations: period_s is out of range. Make it positive.")
            if not all(0 <= amplitude <= 10 for amplitude in bounding_values(sine.amplitude_rel)):
                raise ValueError("oscillations: amplitude_rel is out of range. Give 0 to 10.")


class RecipeFile(Document, frozen=True, kw_only=True):
    dataset_id: str
    master_seed: int
    gas: Mixture = Mixture()
    technique: Technique | None = None
    n_points: Annotated[int, Meta(ge=16, le=100_000)] = 2000
    line_source: Literal["demo", "hitran"] = "demo"
    wavenumber_range_cm1: tuple[float, float] | None = None

    instrument_config: _Instruments | None = None
    n_records: _Count | None = None

    mode: Literal["time_series"] | None = None
    n_series: _Count | None = None
    n_scans_per_series: _Count | None = None
    scan_interval_s: Annotated[float, Meta(gt=0, le=1e9)] | None = None

    ood_task: bool = False
    instrument_config_in_dist: _Instruments | None = None
    instrument_config_ood: _Instruments | None = None
    n_records_in_dist: _Count | None = None
    n_records_ood: _Count | None = None

    seeding: stored.Seeding = "spektran"
    filter_points: Annotated[int, Meta(ge=16, le=MAX_FILTER_POINTS)] | None = None
    instrument_overrides: dict[str, Any] = {}
    lines_sha256: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")] | None = None
    role: Role | None = None
    inputs: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    labels: tuple[str, ...] | None = None
    title: str = ""
    tasks: tuple[str, ...] = ()
    tier: str = "standard"
    licence: str = ""
    credit: str = ""

    def __post_init__(self) -> None:
        try:
            check_name(self.dataset_id)
        except ValueError as error:
            raise ValueError(f"dataset_id: {error}") from error
        if not 0 <= self.master_seed < stored.SEED_LIMIT:
            raise ValueError("master_seed: out of range. Give a whole number from 0 to 2¹²⁸ − 1.")
        self._check_layout()
        self._check_lines()
        if self.gas.oscillations and (self.mode is None or self.seeding != "keyed"):
            raise ValueError("gas.oscillations: add `mode: time_series` and `seeding: keyed`.")

    def _check_layout(self) -> None:
        if self.mode and self.ood_task:
            raise ValueError("ood_task: a time series can't be an OOD task. Remove one of them.")
        wanted = _SERIES_KEYS if self.mode else _OOD_KEYS if self.ood_task else _PLAIN_KEYS
        for key in (*_PLAIN_KEYS, *_SERIES_KEYS, *_OOD_KEYS):
            if key not in wanted and getattr(self, key) is not None:
                raise ValueError(
                    f"{key}: this kind of dataset takes {', '.join(wanted)}. Remove the key, or "
                    "change `mode` or `ood_task`."
                )
        for key in wanted:
            if getattr(self, key) is None:
                raise ValueError(f"{key}: this key is missing. Add it.")
        listed = self.instrument_config
        if self.mode and isinstance(listed, list) and len(listed) > 1:
            raise ValueError("instrument_config: a time series has one instrument. Name one.")
        if (records := sum(self._counts().values())) > MAX_ROWS:
            counts = " and ".join(key for key in wanted if key.startswith("n_"))
            raise ValueError(f"{counts}: {records:,} records. Ask for {MAX_ROWS:,} at most.")

    def _check_lines(self) -> None:
        if self.line_source != "hitran":
            for key in ("lines_sha256", "wavenumber_range_cm1"):
                if getattr(self, key):
                    raise ValueError(
                        f"{key}: this needs `line_source: hitran`. Add that, or remove the key."
                    )
        elif all(gas.lines for gas in self.gas.species):
            raise ValueError("line_source: every gas has `lines` of its own. Remove the key.")
        elif self.wavenumber_range_cm1 is None:
            raise ValueError("wavenumber_range_cm1: HITRAN lines need this key. Add [low, high].")
        elif not 0 < self.wavenumber_range_cm1[0] < self.wavenumber_range_cm1[1] < 1e6:
            raise ValueError("wavenumber_range_cm1: give two positive numbers, the lower first.")

    def _counts(self) -> dict[str, int]:
        """The number of records, by the key that names their instruments."""
        if self.n_records_in_dist and self.n_records_ood:
            return dict(zip(_OOD_KEYS, (self.n_records_in_dist, self.n_records_ood), strict=False))
        scans = (self.n_series or 0) * (self.n_scans_per_series or 0)
        return {"instrument_config": self.n_records or scans}

    def _pools(self, recipe: Recipe, context: Context) -> tuple[stored.Pool, ...]:
        """Read the instruments, and share the records among them."""
        pools = []
        for key, records in self._counts().items():
            entries = given if isinstance(given := getattr(self, key), list) else [given]
            share, extra = divmod(records, len(entries))
            for index, entry in enumerate(entries):
                document, origin = entry, f"{recipe.origin}: {key}"
                if isinstance(entry, str):
                    document, origin = find_instrument(entry, recipe.url, origin, context)
                if overrides := self.instrument_overrides:
                    origin = f"{origin}, with the instrument_overrides of {recipe.origin}"
                instrument = read_instrument(document, origin, self.n_points, overrides)
                count, ood = share + (index < extra), key == "instrument_config_ood"
                pools.append(stored.Pool(instrument=instrument, records=count, ood=ood))
        return tuple(pools)

    def definition(self, recipe: Recipe, context: Context) -> stored.GasDefinition:
        """The dataset that these keys of a recipe define, in the form that a manifest stores."""
        pools, origin = self._pools(recipe, context), recipe.origin
        kinds = {(pool.instrument.technique, pool.instrument.harmonics) for pool in pools}
        technique = pools[0].instrument.technique
        if len(kinds) > 1 or self.technique not in (None, technique):
            raise InputError(
                f"{origin}: instrument_config: the instruments differ from each other or from "
                "`technique`, in technique or in harmonics. Make a dataset for each kind."
            )
        if self.filter_points and technique != "NDIR":
            raise InputError(f"{origin}: filter_points: only NDIR has filters. Remove the key.")
        series = hitran = None
        if (scans := self.n_scans_per_series) and (step := self.scan_interval_s):
            series = stored.Series(scans=scans, interval_s=step, oscillations=self.gas.oscillations)
        if span := self.wavenumber_range_cm1:
            hitran = stored.Hitran(range_cm1=span, sha256=self.lines_sha256 or "")
        return stored.GasDefinition(
            generator="gas",
            name=self.dataset_id,
            role=self.role or role_in_name(self.dataset_id),
            seed=str(self.master_seed),
            seeding=self.seeding,
            pools=pools,
            gases=tuple(self._gas(species, origin) for species in self.gas.species),
            path_length_m=self.gas.path_length_m,
            points=0 if technique == "NDIR" else self.n_points,
            filter_points=self._filter_points(pools, origin) if technique == "NDIR" else None,
            series=series,
            hitran=hitran,
            inputs=self.inputs,
            labels=self.labels,
        )

    def _gas(self, species: Species, origin: str) -> stored.Gas:
        molecule, lines, ppm = species.molecule, species.lines, species.concentration_ppm
        if self.line_source == "demo" and not (lines := lines or DEMO_LINES.get(molecule, ())):
            raise InputError(
                f"{origin}: gas: there are no demo lines of {molecule}. Use `line_source: hitran`, "
                "or give it `lines`."
            )
        setting = ppm.setting() if isinstance(ppm, Concentration) else ppm
        return stored.Gas(molecule=molecule, concentration_ppm=setting, lines=lines)

    def _filter_points(self, pools: tuple[stored.Pool, ...], origin: str) -> int | None:
        """How many wavenumbers NDIR's filters need, or `None` if SPEKTRAN's 500 meet every line."""
        points = self.filter_points or max(map(_resolving_points, pools))
        if points > MAX_FILTER_POINTS:
            raise InputError(
                f"{origin}: the filters need {points:,} wavenumbers to resolve the lines, over the "
                f"limit of {MAX_FILTER_POINTS:,}. Narrow them, or bring them closer."
            )
        return None if points == stored.FILTER_POINTS else points


def _resolving_points(pool: stored.Pool) -> int:
    bounds, usual = pool.instrument.bounds, stored.FILTER_POINTS
    ends = [
        centre + side * max(bounds(f"filters.{channel}_fwhm_cm1"))
        for channel in ("active", "reference")
        for centre in bounds(f"filters.{channel}_center_cm1")
        for side in (-3, 3)
    ]
    pressure = min(bounds("environment.pressure_atm"))
    half_width = max(_HALF_WIDTH_PER_ATM * pressure, _DOPPLER_SHARE * max(ends))
    half_widths = (max(ends) - min(ends)) / half_width
    # A sum over a Lorentzian errs by 2·exp(−2π·half-width/step): 1e-5 with two points to each.
    return usual if half_widths < 2 * usual else math.ceil(2 * half_widths)
