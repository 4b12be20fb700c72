"""The formula behind each kind of metric."""

from spectrove.atmosphere import metrics as retrieval
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import MetricKind
from spectrove.errors import InputError
from spectrove.gas import metrics as series
from spectrove.metrics import detection, ensembles, errors
from spectrove.metrics.formula import Formula, turns

FORMULAE: dict[MetricKind, type[Formula]] = {
    "mae": errors.MeanAbsoluteError,
    "rmse": errors.RootMeanSquaredError,
    "bias": errors.Bias,
    "mape": errors.MeanAbsolutePercentageError,
    "peak-rmse": errors.PeakError,
    "degradation": errors.Degradation,
    "acc": errors.AnomalyCorrelation,
    "auroc": detection.Auroc,
    "allan-shortest": series.ShortestAllan,
    "allan-longest": series.LongestAllan,
    "allan-improvement": series.AllanImprovement,
    "reflectance-mre": retrieval.ReflectanceError,
    "radiance-mre": retrieval.RadianceError,
    "crps": ensembles.Crps,
    "crps-fair": ensembles.FairCrps,
    "spread": ensembles.Spread,
    "spread-skill": ensembles.SpreadSkill,
}


def formulae(contract: BenchmarkContract, split: str) -> list[Formula]:
    for name, turn in turns(contract).items():
        if not turn and (field := contract.predicted[name]).quantity == "direction":
            raise InputError(f"{name} is a direction, and {field.units!r} is no angle. Correct it.")
    chosen = [FORMULAE[metric.kind](metric, contract, split) for metric in contract.metrics]
    for formula in chosen:
        kinds = {contract.targets[name].quantity for name in formula.variables}
        if "direction" in kinds and (formula.is_joint or not formula.suits_directions):
            raise InputError(
                f"{contract.name} predicts a direction, for which {formula.metric.kind} has no "
                "meaning. Remove it from 'metrics'."
            )
    return chosen
