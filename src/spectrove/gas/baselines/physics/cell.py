"""What is taken as known of the training instruments: their lines, and their nominal settings."""

import statistics
from dataclasses import dataclass

from spectrove.baselines.interface import Training, UnsuitedError
from spectrove.documents import convert
from spectrove.errors import SpectroveError
from spectrove.gas.generator import line_lists
from spectrove.gas.simulation.definition import Definition
from spectrove.gas.simulation.figures import landmarks
from spectrove.gas.simulation.parameters import MODELLED
from spectrove.numerics.hitran import Lines


@dataclass(frozen=True)
class Cell:
    lines: dict[str, Lines]
    """By molecule, the target first."""
    definition: Definition

    @classmethod
    def of(cls, training: Training) -> "Cell":
        description = training.train.description
        try:
            lines = line_lists(description.recipe, training.context.side_files.get("lines", ()))
        except SpectroveError as error:
            raise UnsuitedError(f"The lines of {description.name} are needed. {error}") from error
        return cls(lines, convert(description.recipe, Definition, description.name))

    def settings(self, name: str) -> list[tuple[float, ...]]:
        """For each instrument, the value of a setting, or the ends of its range."""
        default = MODELLED[self.definition.technique][name].default or 0.0
        figures = (dict(pool.instrument.figures) for pool in self.definition.pools)
        return [landmarks(each.get(name, default)) for each in figures]

    def typical(self, name: str) -> float:
        """A setting's value in the median instrument."""
        return statistics.median(map(statistics.mean, self.settings(name)))

    def nominal(self, name: str) -> tuple[float, float]:
        """The middle of a setting's range over all instruments, and half that range."""
        values = [value for each in self.settings(name) for value in each]
        return (max(values) + min(values)) / 2, (max(values) - min(values)) / 2
