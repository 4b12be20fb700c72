"""Metrics."""

from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.terms import Metric


def truth_needed(metric: Metric, contract: BenchmarkContract) -> list[str]:
    """The stored variables that a metric reads, beside the targets."""
    if metric.label:
        return [metric.label]
    if metric.solar_zenith:
        return ["radiance", "reflectance", metric.solar_zenith]
    return [f"{name}_climatology" for name in contract.targets] if metric.kind == "acc" else []
