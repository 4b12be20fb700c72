"""Telling the gas tasks apart, by what a contract reads and predicts."""

from spectrove.baselines.ridge import array_inputs, predicts_numbers
from spectrove.contracts.contract import BenchmarkContract
from spectrove.gas.variable_names import DATA_SHEET

SCAN, HARMONIC, RATIO = "raw_scan", "demod_2f", "ratio"
NDIR = (RATIO, "filter_shape", *DATA_SHEET)
SERIES = "series"
CONCENTRATION, TEMPERATURE, ABSORBANCE = "concentration_ppm", "temperature_K", "absorbance_clean"


def signals(contract: BenchmarkContract) -> list[str]:
    """The inputs that hold a row of samples for each record."""
    return array_inputs(contract.features) if contract.by_record else []


def is_regression(contract: BenchmarkContract) -> bool:
    """Whether each record has one deterministic number for each target."""
    return contract.task == "regression" and predicts_numbers(contract)


def is_ndir(contract: BenchmarkContract) -> bool:
    """Whether a concentration is due from an NDIR sensor's ratio and data sheet."""
    return contract.features.keys() >= set(NDIR) and [*contract.targets] == [CONCENTRATION]


def is_cross_modal(contract: BenchmarkContract) -> bool:
    """Whether it trains on laser scans and tests on NDIR ratios."""
    return is_ndir(contract) and SCAN in contract.features


def is_denoising(contract: BenchmarkContract) -> bool:
    return SCAN in contract.features and [*contract.targets] == [ABSORBANCE]


def is_detection(contract: BenchmarkContract) -> bool:
    return contract.task == "detection" and len(contract.targets) == 1 and bool(signals(contract))
