"""The general metrics, and the `Metric` base class. Each can be called on two arrays.

In the formulae, y is the truth, e the prediction minus the truth, and w a weight. A metric that is
not for distributions scores their centre: the mean, or the median of quantiles.
"""

from spectrove.metrics.classes import Accuracy, Auroc, MacroF1
from spectrove.metrics.deterministic import (
    AnomalyCorrelation,
    Bias,
    Degradation,
    MeanAbsoluteError,
    MeanAbsolutePercentageError,
    PeakError,
    RootMeanSquaredError,
    RSquared,
    SpectralAngle,
)
from spectrove.metrics.metric import Metric
from spectrove.metrics.probabilistic import (
    Coverage,
    Crps,
    FairCrps,
    IntervalWidth,
    Pinball,
    Spread,
    SpreadSkill,
)

__all__ = [
    "Accuracy",
    "AnomalyCorrelation",
    "Auroc",
    "Bias",
    "Coverage",
    "Crps",
    "Degradation",
    "FairCrps",
    "IntervalWidth",
    "MacroF1",
    "MeanAbsoluteError",
    "MeanAbsolutePercentageError",
    "Metric",
    "PeakError",
    "Pinball",
    "RSquared",
    "RootMeanSquaredError",
    "SpectralAngle",
    "Spread",
    "SpreadSkill",
]
