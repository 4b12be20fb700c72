"""The parts of a contract: carriers, datasets, metrics, baselines and rules."""

from typing import Annotated, Any, Literal, get_args

import msgspec

from spectrove.datasets.schema import Name, VariableName
from spectrove.documents import Document

Task = Literal[
    "regression",
    "denoising",
    "detection",
    "emulation",
    "discretization",
    "gap-filling",
    "analysis",
    "reanalysis",
    "forecast",
    "representation",
]
Variant = Literal["deterministic", "probabilistic"]
CarrierKind = Literal["records", "points", "sparse-grid", "dense-grid", "trajectory", "latent"]
MetricKind = Literal[
    "mae",
    "rmse",
    "bias",
    "mape",
    "peak-rmse",
    "auroc",
    "degradation",
    "allan-shortest",
    "allan-longest",
    "allan-improvement",
    "reflectance-mre",
    "radiance-mre",
    "acc",
    "crps",
    "crps-fair",
    "spread",
    "spread-skill",
]
Quantity = Literal["absolute", "difference", "direction"]
Format = Literal["csv", "parquet", "zarr", "netcdf", "hdf5"]
Positive = Annotated[float, msgspec.Meta(gt=0)]

ENSEMBLE_METRICS = frozenset({"crps", "crps-fair", "spread", "spread-skill"})
FIELD_METRICS = ENSEMBLE_METRICS | {"acc"}
RECORD_METRICS = frozenset(get_args(MetricKind)) - FIELD_METRICS - {"mae", "rmse", "bias", "mape"}
TRACKS = ("reanalysis", "analysis", "observations")
MEMBER = "member"


class Field(Document, frozen=True, kw_only=True):
    """A variable that a model reads or predicts."""

    dims: tuple[VariableName, ...]
    """An ensemble's `member` dimension is left out."""
    units: str = ""
    quantity: Quantity = "absolute"
    """A difference, such as an anomaly, changes units with no offset. A direction is an angle
    whose errors are taken the short way round the circle."""


class Carrier(Document, frozen=True, kw_only=True):
    """Variables that share a geometry."""

    kind: CarrierKind
    variables: dict[VariableName, Field]
    sizes: dict[VariableName, Annotated[int, msgspec.Meta(ge=1)]] = {}
    """The lengths of dimensions that no dataset settles, such as a latent's."""


class Reference(Document, frozen=True, kw_only=True):
    """A dataset of labels against which a track is scored."""

    dataset: Name
    truth: str = ""
    """The digest of the labels and their coordinates."""


class SplitDatasets(Document, frozen=True, kw_only=True):
    """The datasets of one split, by name and digest."""

    dataset: Name
    inputs: str = ""
    """The digest of what a model may read."""
    truth: str = ""
    """The digest of the targets, and of all else that scoring reads."""
    references: dict[Name, Reference] = {}
    """By track. The dataset's own labels are the contract's main `track`, unless it is here."""
    inputs_dataset: Name | None = None
    """Where the inputs are, if not in `dataset`: a chain reads its first contract's."""

    @property
    def source(self) -> str:
        """The dataset that holds the inputs."""
        return self.inputs_dataset or self.dataset

    @property
    def datasets(self) -> list[str]:
        references = [each.dataset for each in self.references.values()]
        return list(dict.fromkeys([self.dataset, self.source, *references]))

    @property
    def is_pinned(self) -> bool:
        return all([self.inputs, self.truth, *(each.truth for each in self.references.values())])


class MetricSpec(Document, frozen=True, kw_only=True):
    """One score. In a file, a metric with no settings may be given as its kind alone."""

    kind: MetricKind
    name: str = ""
    """Its key in reports; by default the kind, with `_` for `-`."""
    variables: tuple[VariableName, ...] = ()
    """The score is the mean of these variables' scores; by default of all predicted ones."""
    mean: Literal["arithmetic", "geometric"] = "arithmetic"
    """In a geometric mean each variable counts alike, whatever its size."""
    label: VariableName | None = None
    """auroc: the variable that is 1 for the records that should score high, and else 0."""
    quantile: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    """peak-rmse: points at or above this quantile of their own true spectrum count."""
    solar_zenith: VariableName | None = None
    """reflectance-mre, radiance-mre: the input that holds the sun's zenith angle, in degrees."""
    left_out: tuple[tuple[float, float | None], ...] = ()
    """reflectance-mre, radiance-mre: open intervals of wavelength that are not scored."""
    against: Name | None = None
    """degradation: the contract on which the same model's error is the denominator."""
    frozen: dict[Name, tuple[float, ...]] = {}
    """By split, a baseline's error (degradation) or its Allan deviations (allan-improvement)."""

    def __post_init__(self) -> None:
        if self.name == self.kind.replace("-", "_"):
            msgspec.structs.force_setattr(self, "name", "")
        if self.kind == "peak-rmse" and self.quantile is None:
            raise ValueError("peak-rmse needs a quantile. Add 'quantile: 0.9'.")
        if self.kind == "auroc" and not self.label:
            raise ValueError("auroc needs 'label'. Name the variable that holds the classes.")
        if self.kind.endswith("-mre") and not self.solar_zenith:
            raise ValueError(f"{self.kind} needs 'solar_zenith'. Name the input that holds it.")

    @property
    def key(self) -> str:
        return self.name or self.kind.replace("-", "_")


class Breakdown(Document, frozen=True, kw_only=True):
    """Scores for each value of a variable, or for each power of ten of it."""

    variable: VariableName
    by: Literal["value", "decade"] = "value"


class Resampling(Document, frozen=True, kw_only=True):
    """What the bootstrap draws: records, the runs that share a variable's value, or blocks."""

    by: VariableName | None = None
    """A variable of each record or point, or `time`."""
    block_days: Positive | None = None
    """By default twice `correlation_days`."""
    block_km: Positive | None = None
    """By default the splitter's blocks, or twice `correlation_km`. If set, space is always cut."""
    resamples: Annotated[int, msgspec.Meta(ge=100, le=10_000)] = 1000
    seed: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)] = 0


class BaselineSpec(Document, frozen=True, kw_only=True):
    """A mandatory baseline. In a file, one with no settings may be given as its name alone."""

    name: Name
    method: Name | None = None
    """The shipped baseline to run, if `name` is a label of the contract's own."""
    settings: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.method == self.name:
            msgspec.structs.force_setattr(self, "method", None)


class Submission(Document, frozen=True, kw_only=True):
    """What an entry is."""

    formats: tuple[Format, ...] = ()
    """The formats that organisers ask for. The scorer reads all of them alike."""
    rules: str = ""
    same_model_as: Name | None = None
    """A contract that must be entered with the same model."""
