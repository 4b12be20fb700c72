"""The names and units of a gas record's variables, generated or imported."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from spectrove.datasets.schema import Dtype, Variable

_Kind = Literal["coordinate", "input", "label", "oracle"]

FILTER_SHAPES = ("gaussian", "tophat")
DATA_SHEET = {
    "active_center_cm1": "filters.active_center_cm1",
    "active_fwhm_cm1": "filters.active_fwhm_cm1",
    "reference_center_cm1": "filters.reference_center_cm1",
    "reference_fwhm_cm1": "filters.reference_fwhm_cm1",
    "source_temperature_K": "source.temperature_K",
}
"""With `filter_shape`, the parameters that an NDIR model may read, by their variables' names."""

SCAN, RATIO, SERIES = "raw_scan", "ratio", "series"
NDIR_INPUTS = (RATIO, "filter_shape", *DATA_SHEET)
CONCENTRATION, ABSORBANCE = "concentration_ppm", "absorbance_clean"


def _scalar(kind: _Kind, units: str, long_name: str, dtype: Dtype = "float64") -> Variable:
    return Variable(dims=("record",), dtype=dtype, kind=kind, units=units, long_name=long_name)


def _scan(kind: _Kind, name: str, **options: Any) -> Variable:
    dims = ("record", "sample")
    return Variable(dims=dims, dtype="float32", kind=kind, units="1", long_name=name, **options)


def _data_sheet(name: str) -> Variable:
    *words, unit = name.split("_")
    return _scalar("input", unit.replace("cm1", "cm-1"), f"data sheet: {' '.join(words)}")


VARIABLES = {
    "record_id": _scalar("coordinate", "", "record identifier", "str"),
    "raw_scan": _scan("input", "detector signal", shuffle="bit"),
    **{
        f"demod_{h}f": _scan("input", f"in-phase lock-in signal of harmonic {h}")
        for h in range(1, 5)
    },
    "ratio_2f1f": _scan("input", "magnitude of harmonic 2 over that of harmonic 1"),
    "ratio": _scalar("input", "1", "active channel over reference channel"),
    "active_channel": _scalar("input", "erg s-1 cm-2 sr-1", "active channel"),
    "reference_channel": _scalar("input", "erg s-1 cm-2 sr-1", "reference channel"),
    **{name: _data_sheet(name) for name in DATA_SHEET},
    "filter_shape": _scalar("input", "", "data sheet: filter shape", "str"),
    "ratio_clean": _scalar("oracle", "1", "channel ratio without noise"),
    "series": _scalar("input", "1", "number of the time series", "int32"),
    "time": _scalar("input", "s", "time from the start of the series"),
    "temperature_K": _scalar("label", "K", "gas temperature"),
    "absorbance_clean": _scan("label", "absorbance without instrument effects"),
    "ood_label": _scalar("label", "1", "1 for an unseen instrument", "int8"),
    "instrument": _scalar("label", "", "virtual instrument", "str"),
    "pressure_atm": _scalar("oracle", "atm", "gas pressure"),
    "stream": _scalar("oracle", "1", "fingerprint of the record's random stream", "int64"),
}


def concentration_name(molecule: str) -> str:
    return re.sub(r"\W", "_", f"{molecule.lower()}_ppm")


def concentration(molecule: str) -> Variable:
    return _scalar("label", "ppm", f"{molecule} mole fraction")


def instrument_parameters(names: Sequence[str]) -> Variable:
    return Variable(
        dims=("record", "parameter"),
        dtype="float64",
        kind="oracle",
        long_name="sampled instrument parameters, NaN where an instrument lacks one",
        attrs={"parameters": list(names)},
    )
