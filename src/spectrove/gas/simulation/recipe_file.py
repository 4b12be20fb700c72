"""The keys of a gas recipe's YAML file: SPEKTRAN's, and a few more."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from spectrove.datasets.schema import MAX_ROWS, Role, check_name
from spectrove.documents import Document
from spectrove.errors import suggest
from spectrove.gas.simulation.definition import SEED_LIMIT, Line, Oscillation, Seeding
from spectrove.gas.simulation.figures import Distribution, Figure, landmarks
from spectrove.gas.simulation.instrument import MAX_LIST
from spectrove.gas.simulation.parameters import Technique
from spectrove.numerics.molecules import molecules

MAX_POINTS = 100_000
MAX_FILTER_POINTS = 2_000_000
MAX_INSTRUMENTS = 256
MAX_LINES = 200_000

_Count = Annotated[int, Meta(ge=1, le=MAX_ROWS)]
_Ppm = Annotated[float, Meta(ge=0, le=1e6)]
_Instrument = str | dict[str, Any]
Instruments = (
    _Instrument | Annotated[list[_Instrument], Meta(min_length=1, max_length=MAX_INSTRUMENTS)]
)

_SERIES_KEYS = ("instrument_config", "n_series", "n_scans_per_series", "scan_interval_s")
_OOD_KEYS = (
    "instrument_config_in_dist",
    "instrument_config_ood",
    "n_records_in_dist",
    "n_records_ood",
)
_PLAIN_KEYS = ("instrument_config", "n_records")


class Concentration(Document, frozen=True, kw_only=True):
    low: _Ppm
    high: _Ppm
    log_uniform: bool = True

    def __post_init__(self) -> None:
        self.figure()

    def figure(self) -> Distribution:
        return Distribution(
            dist="loguniform" if self.log_uniform else "uniform", low=self.low, high=self.high
        )


class Species(Document, frozen=True, kw_only=True):
    molecule: str
    concentration_ppm: _Ppm | Concentration
    lines: Annotated[tuple[Line, ...], Meta(max_length=MAX_LINES)] = ()
    off_line: bool = False
    """Whether the scan is meant to lie far from all of this gas's lines."""

    def __post_init__(self) -> None:
        if self.molecule not in molecules():
            remedy = suggest(self.molecule.upper(), molecules())
            raise ValueError(f"the molecule {self.molecule!r} is unknown. {remedy}")
        for line in self.lines:
            if line[0] < 1 or min(line[:4]) < 0 or not all(abs(each) < 1e6 for each in line):
                raise ValueError(
                    f"lines: {list(line)} is out of range. Give the position, intensity, air and "
                    "self widths, temperature exponent, shift and lower-state energy."
                )

    def figure(self) -> Figure:
        given = self.concentration_ppm
        return given.figure() if isinstance(given, Concentration) else given


class Mixture(Species, frozen=True, kw_only=True):
    molecule: str = "CH4"
    concentration_ppm: _Ppm | Concentration = Concentration(low=1, high=1000)
    path_length_m: Annotated[float, Meta(gt=0, le=1e7)] = 10.0
    matrix_gas: str = ""
    interferents: Annotated[tuple[Species, ...], Meta(max_length=MAX_LIST)] = ()
    oscillations: Annotated[tuple[Oscillation, ...], Meta(max_length=MAX_LIST)] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [each.molecule for each in (self, *self.interferents)]
        if len(set(names)) < len(names):
            raise ValueError(f"the molecules are {', '.join(names)}. Name each once.")
        for each in self.oscillations:
            if not all(0 < period < 1e12 for period in landmarks(each.period_s)):
                raise ValueError("oscillations: period_s is out of range. Make it positive.")
            if not all(0 <= amplitude <= 10 for amplitude in landmarks(each.amplitude_rel)):
                raise ValueError("oscillations: amplitude_rel is out of range. Give 0 to 10.")


class RecipeFile(Document, frozen=True, kw_only=True):
    dataset_id: str
    master_seed: int
    gas: Mixture = Mixture()
    technique: Technique | None = None
    n_points: Annotated[int, Meta(ge=16, le=MAX_POINTS)] = 2000
    line_source: Literal["demo", "hitran"] = "demo"
    wavenumber_range_cm1: tuple[float, float] | None = None

    instrument_config: Instruments | None = None
    n_records: _Count | None = None

    mode: Literal["time_series"] | None = None
    n_series: _Count | None = None
    n_scans_per_series: _Count | None = None
    scan_interval_s: Annotated[float, Meta(gt=0, le=1e9)] | None = None

    ood_task: bool = False
    instrument_config_in_dist: Instruments | None = None
    instrument_config_ood: Instruments | None = None
    n_records_in_dist: _Count | None = None
    n_records_ood: _Count | None = None

    seeding: Seeding = "spektran"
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
        if not 0 <= self.master_seed < SEED_LIMIT:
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
        scans = (self.n_series or 0) * (self.n_scans_per_series or 0)
        records = scans + (self.n_records_in_dist or 0) + (self.n_records_ood or 0)
        if records > MAX_ROWS:
            counts = " and ".join(key for key in wanted if key.startswith("n_"))
            raise ValueError(f"{counts}: {records:,} records. Ask for {MAX_ROWS:,} at most.")

    def _check_lines(self) -> None:
        if self.line_source != "hitran":
            for key in ("lines_sha256", "wavenumber_range_cm1"):
                if getattr(self, key):
                    raise ValueError(
                        f"{key}: this needs `line_source: hitran`. Add that, or remove the key."
                    )
        elif all(gas.lines for gas in (self.gas, *self.gas.interferents)):
            raise ValueError("line_source: every gas has `lines` of its own. Remove the key.")
        elif self.wavenumber_range_cm1 is None:
            raise ValueError("wavenumber_range_cm1: HITRAN lines need this key. Add [low, high].")
        elif not 0 < self.wavenumber_range_cm1[0] < self.wavenumber_range_cm1[1] < 1e6:
            raise ValueError("wavenumber_range_cm1: give two positive numbers, the lower first.")
