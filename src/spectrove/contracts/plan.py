"""How a contract's datasets are cut from a user's own files: its keys `data` and `splitter`.

A splitter's settings are declared here so that they can be read and hashed without its code.
"""

from typing import Annotated, Any, Literal

import msgspec

from spectrove.contracts.terms import Positive, Quantity
from spectrove.datasets.schema import VariableName
from spectrove.documents import Document

FileRole = Literal["target", "observed", "prior", "reanalysis", "analysis", "observations"]
"""What a file is for: the target, one of the two kinds of input, or a track's reference."""

_Count = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
_GapMark = float | Annotated[str, msgspec.Meta(pattern=r"^\D+$")]
_Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
_Choices = str | float | tuple[str | float, ...]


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
