"""`wing-poly`: absorbance against a polynomial through the two ends of a scan."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from spectrove.baselines.interface import Baseline, Model, SplitView, Training
from spectrove.baselines.ridge import Floats
from spectrove.contracts.contract import BenchmarkContract
from spectrove.gas.baselines import tasks
from spectrove.scoring.predictions.interface import Block

_LEAST_TRANSMITTANCE = 1e-9


def absorbance(scans: NDArray[Any], wings: NDArray[np.bool_], degree: int = 3) -> Floats:
    """−ln(scan / polynomial), with the polynomial fitted to the samples where `wings` is true."""
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(wings)), degree)
    baselines = (scans[:, wings] @ np.linalg.pinv(basis[wings]).T) @ basis.T
    ratios = np.divide(scans, baselines, out=np.ones_like(baselines), where=baselines > 0)
    result: Floats = -np.log(np.maximum(ratios, _LEAST_TRANSMITTANCE))
    return result


class WingPolynomial(Baseline, frozen=True, kw_only=True):
    """It learns nothing, so it is its own model."""

    wing: Annotated[float, msgspec.Meta(gt=0, le=0.5)] = 0.2
    """The share of the scan, at each end, that is taken to hold no absorption."""
    degree: Annotated[int, msgspec.Meta(ge=0, le=20)] = 3

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return tasks.is_denoising(contract)

    def fit(self, training: Training) -> Model:
        return self

    def predict(self, split: SplitView) -> Iterator[Block]:
        count = split[tasks.SCAN].shape[1]
        from_end = np.minimum(np.arange(count), np.arange(count)[::-1])
        wings = from_end < max(int(self.wing * count), 1)
        for block in split.blocks(tasks.SCAN):
            yield {tasks.ABSORBANCE: absorbance(block[tasks.SCAN], wings, self.degree)}
