"""A look-up table's recipe, and the parameters and surface that it gives."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from spectrove.atmosphere.model.scenarios import LIMITS, SCENARIOS, ScenarioName
from spectrove.datasets.schema import Name, Role
from spectrove.documents import Document
from spectrove.errors import first_few, suggest

MAX_RECORDS = 2_000_000
_MARGIN = 0.25


class SurfaceFeature(Document, frozen=True, kw_only=True):
    """An `edge` is a logistic step in reflectance, and a `peak` a Gaussian."""

    shape: Literal["edge", "peak"]
    centre_nm: Annotated[float, Meta(gt=0, le=1e5)]
    width_nm: Annotated[float, Meta(gt=0, le=1e5)]
    height: Annotated[float, Meta(ge=-1, le=1)]


class Surface(Document, frozen=True, kw_only=True):
    base: Annotated[float, Meta(ge=0, le=1)]
    features: Annotated[tuple[SurfaceFeature, ...], Meta(max_length=1000)] = ()


class TableDefinition(Document, frozen=True, kw_only=True):
    """The keys of a recipe that determine a table's values."""

    dataset_id: Name
    scenario: ScenarioName
    role: Role = "train"
    n_records: Annotated[int, Meta(ge=1, le=MAX_RECORDS)]
    master_seed: Annotated[int, Meta(ge=0)]
    parameters: dict[str, tuple[float, float]]
    """The training box: each parameter's lowest and highest value."""
    extrapolate: bool = False
    """Whether samples lie outside the box, in one that is a quarter wider at each end."""
    surface: Surface | None = None

    def __post_init__(self) -> None:
        needed = SCENARIOS[self.scenario].parameters
        for name, (low, high) in self.parameters.items():
            if name not in needed:
                raise ValueError(
                    f"parameters: scenario {self.scenario} has no {name!r}. {suggest(name, needed)}"
                )
            least, most = LIMITS[name]
            if not least <= low <= high <= most:
                raise ValueError(
                    f"parameters.{name} is [{low:g}, {high:g}]. Give [low, high], in that order, "
                    f"from {least:g} to {most:g}."
                )
        if absent := [name for name in needed if name not in self.parameters]:
            raise ValueError(f"parameters: add [low, high] for {first_few(absent, len(needed))}.")
        if (self.role == "test") != (self.surface is not None):
            raise ValueError(f"surface: only a test split needs one, and `role` is {self.role}.")
        if self.extrapolate and self.sampled == self.parameters:
            raise ValueError("extrapolate: no range can be widened. Give one that can.")

    @property
    def sampled(self) -> dict[str, tuple[float, float]]:
        """The box that samples are drawn from, in the scenario's order."""
        box = {}
        for name in SCENARIOS[self.scenario].parameters:
            (low, high), (least, most) = self.parameters[name], LIMITS[name]
            margin = _MARGIN * (high - low) if self.extrapolate else 0.0
            box[name] = max(low - margin, least), min(high + margin, most)
        return box


class TableRecipe(TableDefinition, frozen=True, kw_only=True):
    """A whole recipe: the definition, and what describes the dataset in a catalog."""

    title: str = ""
    tasks: tuple[str, ...] = ()
    tier: str = "standard"
    licence: str = ""
    credit: str = ""


def latin_hypercube(definition: TableDefinition) -> dict[str, NDArray[np.float64]]:
    """Each parameter has one sample in each of as many equal steps as there are records."""
    from spectrove.numerics.streams import Streams, permuted  # It imports Numba.

    box, count = definition.sampled, definition.n_records
    key, rows = f"{definition.dataset_id}/{definition.master_seed}/".encode(), np.arange(count)
    steps = np.array([permuted(rows, count, key + name.encode()) for name in box])
    jitter = Streams.keyed(key, rows).uniforms(len(box)).T
    low, high = np.transpose(list(box.values()))[:, :, None]
    values = low + (high - low) * ((steps + jitter) / count)
    if definition.extrapolate:
        least, most = np.transpose([definition.parameters[name] for name in box])[:, :, None]
        _move_outside(values, least, most)
        # A very small table may have had too few values to trade. Those left go to a far corner.
        inside = ((least <= values) & (values <= most)).all(axis=0)
        values[:, inside] = np.where(high > most, high, low)
    return dict(zip(box, values, strict=True))


def _move_outside(
    values: NDArray[np.float64], least: NDArray[np.float64], most: NDArray[np.float64]
) -> None:
    """Samples inside the box trade a value with samples that are outside it in two ways."""
    for parameter, row in enumerate(values):
        outside = (values < least) | (values > most)
        ways = outside.sum(axis=0)
        takers, givers = np.flatnonzero(ways == 0), np.flatnonzero(outside[parameter] & (ways > 1))
        # The parameters share the work, so that none stands out among the samples that moved.
        trades = min(-(-2 * len(takers) // (len(values) - parameter)), len(takers), len(givers))
        takers, givers = takers[:trades], givers[:trades]
        row[takers], row[givers] = row[givers], row[takers]


def reflectance(surface: Surface, wavelength_nm: NDArray[np.float64]) -> NDArray[np.float64]:
    """The surface's reflectance spectrum."""
    from spectrove.numerics.elementary import exp_each  # It imports Numba.

    total = np.full(len(wavelength_nm), surface.base)
    for feature in surface.features:
        x = (wavelength_nm - feature.centre_nm) / feature.width_nm
        shape = 1 / (1 + exp_each(-x)) if feature.shape == "edge" else exp_each(-x * x / 2)
        total += feature.height * shape
    return total
