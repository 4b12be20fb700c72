"""The general metrics, and the `Metric` base class. Each can be called on two arrays."""

from spectrove.metrics.deterministic import (
    AnomalyCorrelation,
    Auroc,
    Bias,
    Degradation,
    MeanAbsoluteError,
    MeanAbsolutePercentageError,
    PeakError,
    RootMeanSquaredError,
)
from spectrove.metrics.ensembles import Crps, FairCrps, Spread, SpreadSkill
from spectrove.metrics.metric import Metric

__all__ = [
    "AnomalyCorrelation",
    "Auroc",
    "Bias",
    "Crps",
    "Degradation",
    "FairCrps",
    "MeanAbsoluteError",
    "MeanAbsolutePercentageError",
    "Metric",
    "PeakError",
    "RootMeanSquaredError",
    "Spread",
    "SpreadSkill",
]
