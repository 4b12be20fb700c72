"""The concentration at which an NDIR sensor's data sheet gives its measured ratio."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spectrove.baselines.interface import SplitView, Training
from spectrove.gas.baselines import tasks
from spectrove.gas.baselines.physics.cell import Cell
from spectrove.gas.baselines.physics.learning import check_explained
from spectrove.gas.simulation.absorption import gas_profiles
from spectrove.gas.simulation.ndir import clean_ratio
from spectrove.numerics.compiling import Floats
from spectrove.scoring.predictions.interface import Block

_STEPS = 5
_CHECKED_RECORDS = 512


@dataclass(frozen=True)
class Inversion:
    cell: Cell
    limits: tuple[float, float]
    """The least and greatest concentration in training."""

    @classmethod
    def learned(cls, cell: Cell, training: Training) -> "Inversion":
        train = training.train
        amounts = train[tasks.CONCENTRATION].read()
        model = cls(cell, (amounts.min(), amounts.max()))
        if tasks.RATIO in train:
            block = next(train.blocks(*tasks.NDIR, stop=_CHECKED_RECORDS))
            estimates = model._solved(block, train)
            check_explained(train, [(estimates, amounts[: len(estimates)])])
        return model

    def predict(self, split: SplitView) -> Iterator[Block]:
        for block in split.blocks(*tasks.NDIR):
            yield {tasks.CONCENTRATION: self._solved(block, split)}

    def _solved(self, block: Block, split: SplitView) -> Floats:
        attrs = split.description.attrs
        path_m = attrs.get("path_length_m", self.cell.definition.path_length_m)
        points = attrs.get("filter_points")
        molecule, lines = next(iter(self.cell.lines.items()))
        temperature = self.cell.typical("environment.temperature_K")
        pressure = self.cell.typical("environment.pressure_atm")
        clear = clean_ratio(block, None, points)

        def loss(ppm: Floats) -> Floats:
            profiles = gas_profiles(molecule, lines, ppm, temperature, pressure, path_m)
            lost: Floats = clear - clean_ratio(block, profiles, points)
            return lost

        # Newton's steps on a concave curve of growth rise to the root without overshooting.
        measured, least = clear - block[tasks.RATIO], 1e-6 * self.limits[1]
        ppm = np.full(len(clear), max(self.limits[0], least))
        for _ in range(_STEPS):
            lost = loss(ppm)
            slope = (loss(ppm + least) - lost) / least
            step = np.divide(measured - lost, slope, out=np.zeros_like(ppm), where=slope != 0)
            ppm = (ppm + step).clip(self.limits[0], 1e6 - least)
        return ppm
