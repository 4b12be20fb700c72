"""The parts of a contract: carriers, datasets, metrics, baselines and rules."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from spectrove import documents, plugins
from spectrove.datasets.schema import Name, VariableName
from spectrove.documents import Document

TASKS = (
    *("regression", "denoising", "detection", "emulation", "discretization", "gap-filling"),
    *("analysis", "reanalysis", "forecast", "representation"),
)
Variant = Literal["deterministic", "probabilistic"]
CarrierKind = Literal["records", "points", "sparse-grid", "dense-grid", "trajectory", "latent"]
Quantity = Literal["absolute", "difference", "direction"]
Format = Literal["csv", "parquet", "zarr", "netcdf", "hdf5"]
Positive = Annotated[float, msgspec.Meta(gt=0)]

TRACKS = ("reanalysis", "analysis", "observations")
MEMBER = "member"
LEAD = "lead_time"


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
        references = [reference.dataset for reference in self.references.values()]
        return list(dict.fromkeys([self.dataset, self.source, *references]))

    @property
    def is_pinned(self) -> bool:
        references = (reference.truth for reference in self.references.values())
        return all([self.inputs, self.truth, *references])


class MetricSpec(Document, frozen=True, kw_only=True):
    """One score. In a file, a metric with no settings may be given as its kind alone."""

    kind: Name
    name: str = ""
    """Its key in reports; by default the kind, with `_` for `-`."""
    variables: tuple[VariableName, ...] = ()
    """The score is the mean of these variables' scores; by default of all predicted ones."""
    mean: Literal["arithmetic", "geometric"] = "arithmetic"
    """In a geometric mean each variable counts alike, whatever its size."""
    settings: dict[str, Any] = {}
    """The fields of the metric's class. In a file they stand beside `kind`."""
    against: Name | None = None
    """The contract on which the metric needs the same model's score."""
    frozen: dict[Name, tuple[float, ...]] = {}
    """By split, figures of a baseline that the metric compares with."""

    def __post_init__(self) -> None:
        if self.name == self.kind.replace("-", "_"):
            msgspec.structs.force_setattr(self, "name", "")

    @property
    def key(self) -> str:
        return self.name or self.kind.replace("-", "_")


def parse_metric(keys: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """A metric's keys as a file has them, with its class's settings moved under `settings`.

    A plug-in's settings are kept as they are written, so that the hash is the same without it.
    A built-in one's are made canonical: `"0.9"` is 0.9, and a null or an empty list is left out.
    """
    shared = {key: keys[key] for key in MetricSpec.__struct_fields__ if key in keys}
    shared.pop("settings", None)
    settings = documents.stated({key: keys[key] for key in keys if key not in shared})
    if (kind := str(keys.get("kind"))) in plugins.built_in("metrics"):
        settings = {key: value for key, value in settings.items() if value not in (None, [])}
        # Only a quoted number is worth importing the metric for, and NumPy with it.
        if re.search(r"'[-+.\d]", repr(settings)):
            for field in msgspec.structs.fields(plugins.load("metrics", kind)):
                if (key := field.name) in settings:
                    typed = documents.convert(settings[key], field.type, f"{origin}: {kind}: {key}")
                    settings[key] = documents.stated(typed)
    return shared | {"settings": settings}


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
    """The baseline to run, if `name` is a label of the contract's own."""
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
