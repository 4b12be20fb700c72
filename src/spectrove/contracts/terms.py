"""The parts of a contract: carriers, datasets, metrics, baselines, and how its data is cut.

A splitter's settings are declared here so that they can be read and hashed without its code.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from spectrove import documents, plugins
from spectrove.datasets.schema import Name, VariableName
from spectrove.documents import Document
from spectrove.errors import first_few

TASKS = ("regression", "denoising", "detection", "emulation")
"""The general tasks. Families declare others under `spectrove.tasks`."""
Variant = Literal["deterministic", "probabilistic"]
CarrierKind = Literal["records", "points", "sparse-grid", "dense-grid", "trajectory", "latent"]
Quantity = Literal["absolute", "difference", "direction"]
Format = Literal["csv", "parquet", "zarr", "netcdf", "hdf5"]
Positive = Annotated[float, msgspec.Meta(gt=0)]
FileRole = Literal["target", "observed", "prior", "reanalysis", "analysis", "observations"]
"""What a file is for: the target, one of the two kinds of input, or a track's reference."""

_Count = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
_GapMark = float | Annotated[str, msgspec.Meta(pattern=r"^\D+$")]
_Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
_Choices = str | float | tuple[str | float, ...]

TRACKS = ("reanalysis", "analysis", "observations")
MEMBER = "member"
QUANTILE = "quantile"
STD = "_std"
"""What is added to a variable's name for its standard deviation."""
FORMS = (
    "{y} and its standard deviation {y}_std; or 2 or more members along a dimension or column "
    "'member'; or quantiles along 'quantile', whose values are the levels"
)
LEAD = "lead_time"


class Field(Document, frozen=True, kw_only=True):
    """A variable that a model reads or predicts."""

    dims: tuple[VariableName, ...]
    """An ensemble's `member` dimension is left out."""
    units: str = ""
    quantity: Quantity = "absolute"
    """A difference, such as an anomaly, changes units with no offset. A direction is an angle
    whose errors are taken the short way round the circle."""
    classes: tuple[str | int, ...] = ()
    """For a record's class: all of its labels, which are text or whole numbers."""

    def __post_init__(self) -> None:
        distinct = {str(label).strip() for label in self.classes} - {""}
        is_mixed = len(set(map(type, self.classes))) > 1
        if self.classes and (is_mixed or not 2 <= len(distinct) == len(self.classes)):
            raise ValueError(
                f"classes is {first_few(map(repr, self.classes))}. Give 2 or more different "
                "labels, which are all whole numbers, or all text that is not blank."
            )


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
        """The score's name in reports."""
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


class FileSettings(Document, frozen=True, kw_only=True):
    """How one file is read: its entry under `data.read`."""

    variable: str = ""
    """Its name in the file, if that differs from the contract's."""
    units: str = ""
    """Its units, if the file gives none."""
    date_format: str = ""
    where: dict[str, _Choices] = {}
    """Keep only the points whose column holds one of these values, or this level of a grid."""
    without: dict[str, _Choices] = {}
    """Drop the points whose column holds one of these values."""
    within: dict[str, tuple[float, float]] = {}
    """Keep only the points whose column lies in this range, such as a layer of depths."""
    average_over: tuple[str, ...] = ()
    """Columns, such as a replicate's number, whose values may be averaged at one time and place."""
    coordinates: tuple[str, ...] = ()
    """The names of the variable's latitude and longitude, where the file has several."""
    missing: _GapMark | tuple[_GapMark, ...] = ()
    """Values that mark a gap: numbers in the file's units, or a table's text such as M."""
    not_missing: float | tuple[float, ...] = ()
    """Values that are data, although they look like marks for a gap."""
    sparse: bool = False
    """Whether the chunks that a Zarr or netCDF-4 file lacks were left out for holding its fill."""
    statistic: Literal["mean", "plain-mean", "max", "min", "sum", "instant"] = "mean"
    """How the values within one step become one; `instant` takes that of the step's own time.
    `mean` refuses totals, maxima and minima, and `plain-mean` averages them too."""
    min_count: _Count = 1
    """The fewest values that make a step."""
    anomalies: bool | None = None
    """Whether the file holds anomalies from a base of its own, which the target's replaces."""
    quantity: Quantity | None = None
    """What kind of values it holds, where its CF attributes don't say."""


class DataPlan(Document, frozen=True, kw_only=True):
    """The variable of a benchmark, its extent, and the shape of its task."""

    variable: VariableName
    units: str = ""
    """The units of inputs and predictions; by default the target's."""
    track: Literal["reanalysis", "analysis", "observations"] = "analysis"
    """The kind of reference that the target is."""
    step: Literal["hour", "day", "month", "year"] | None = None
    """Bring every file to one value a step. By default the step is the target grid's."""
    start: str | int | None = None
    end: str | int | None = None
    lat: tuple[float, float] | None = None
    lon: tuple[float, float] | None = None
    """From west to east."""
    area_mean: bool = False
    """Reduce each grid to one index, its area-weighted mean."""
    resolution: Positive | None = None
    """The output grid's spacing in degrees, where the target is points."""
    leads: tuple[_Count, ...] = ()
    """Forecast: the lead times, in time steps."""
    history: _Count = 1
    """Forecast: how many states, up to the initial time, are given."""
    every: _Count = 1
    """Forecast: the time steps from one initial time to the next, in validation and test.
    Training takes every start."""
    window: _Count = 1
    """Reanalysis: how many time steps share one prior state."""
    latent_size: _Count | None = None
    """Representation: how many numbers may encode one state."""
    gridded_inputs: bool = False
    """Give observed points as a sparse grid of cell means."""
    gated: bool = False
    """Keep the test labels in the private root."""
    read: dict[FileRole, FileSettings] = {}


class _Buffered(Document, frozen=True, kw_only=True, tag_field="method"):
    buffer: bool = True
    """Whether data is dropped until the splits are one correlation scale apart."""


class _BufferedInSpace(_Buffered, frozen=True, kw_only=True):
    buffer_km: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """The buffer's width, if not `correlation_km`. The audit measures what a narrower one leaks."""


class BlockSettings(_BufferedInSpace, frozen=True, kw_only=True, tag="blocks"):
    """The settings of `splits.SpatioTemporalBlockSplit`."""

    spatial_block_km: Positive | None = None
    temporal_block_days: Positive | None = None
    test_fraction: _Share = 0.2
    val_fraction: _Share = 0.1
    seed: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)] = 0


class CausalSettings(_Buffered, frozen=True, kw_only=True, tag="causal"):
    """The settings of `splits.CausalTemporalSplit`."""

    train_end: str | int
    val_end: str | int


class PlatformSettings(_BufferedInSpace, frozen=True, kw_only=True, tag="platform"):
    """The settings of `splits.LeaveOnePlatformOut`."""

    platform_field: str = "platform_id"
    test: tuple[str | int, ...] = ()
    val: tuple[str | int, ...] | None = None


class RegionSettings(_BufferedInSpace, frozen=True, kw_only=True, tag="region"):
    """The settings of `splits.LeaveOneRegionOut`."""

    regions: dict[str, Any]
    """GeoJSON, or the [longitude, latitude] corners of each named polygon."""
    test: tuple[str, ...] = ()
    val: tuple[str, ...] | None = None


class PluginSettings(_BufferedInSpace, frozen=True, kw_only=True, tag="plug-in"):
    """Another package's splitter. A file has its name as `method`, and its settings beside that."""

    plugin: str
    plugin_settings: dict[str, Any] = {}


SplitterSettings = (
    BlockSettings | CausalSettings | PlatformSettings | RegionSettings | PluginSettings
)
