"""The keys of a look-up table's recipe."""

from typing import Annotated, Literal

from msgspec import Meta

from spectrove.atmosphere.model.scenarios import LIMITS, SCENARIOS, ScenarioName
from spectrove.datasets.schema import Name, Role
from spectrove.documents import Document
from spectrove.errors import first_few, suggest

MAX_RECORDS = 2_000_000
_MARGIN = 0.25
Range = tuple[float, float]


class Feature(Document, frozen=True, kw_only=True):
    """An `edge` is a logistic step in reflectance, and a `peak` a Gaussian."""

    shape: Literal["edge", "peak"]
    centre_nm: Annotated[float, Meta(gt=0, le=1e5)]
    width_nm: Annotated[float, Meta(gt=0, le=1e5)]
    height: Annotated[float, Meta(ge=-1, le=1)]


class Surface(Document, frozen=True, kw_only=True):
    base: Annotated[float, Meta(ge=0, le=1)]
    features: Annotated[tuple[Feature, ...], Meta(max_length=1000)] = ()


class Definition(Document, frozen=True, kw_only=True):
    """All that settles a table's values, but for line lists."""

    dataset_id: Name
    scenario: ScenarioName
    role: Role = "train"
    n_records: Annotated[int, Meta(ge=1, le=MAX_RECORDS)]
    master_seed: Annotated[int, Meta(ge=0)]
    parameters: dict[str, Range]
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
    def sampled(self) -> dict[str, Range]:
        """The box that samples are drawn from, in the scenario's order."""
        box = {}
        for name in SCENARIOS[self.scenario].parameters:
            (low, high), (least, most) = self.parameters[name], LIMITS[name]
            margin = _MARGIN * (high - low) * self.extrapolate
            box[name] = max(low - margin, least), min(high + margin, most)
        return box


class RecipeFile(Definition, frozen=True, kw_only=True):
    title: str = ""
    tasks: tuple[str, ...] = ()
    tier: str = "standard"
    licence: str = ""
    credit: str = ""
