"""The variables of a gas dataset."""

from typing import Any, Literal

from msgspec.structs import replace

from spectrove.errors import InputError, suggest
from spectrove.generators.gas.definition import Definition
from spectrove.store.schema import Dtype, Variable

_Kind = Literal["coordinate", "input", "label", "oracle"]

DATA_SHEET = {
    "active_center_cm1": "filters.active_center_cm1",
    "active_fwhm_cm1": "filters.active_fwhm_cm1",
    "reference_center_cm1": "filters.reference_center_cm1",
    "reference_fwhm_cm1": "filters.reference_fwhm_cm1",
    "source_temperature_K": "source.temperature_K",
}
"""With `filter_shape`, the parameters that an NDIR model may read, by their variables' names."""


def concentration_name(molecule: str) -> str:
    return f"{molecule.lower()}_ppm"


def variables(definition: Definition, origin: str) -> dict[str, Variable]:
    """Every variable, with the kind that the definition's `inputs` and `labels` give it."""
    signals = _chosen(_signals(definition), "input", definition.inputs, f"{origin}: inputs")
    targets = _chosen(_targets(definition), "label", definition.labels, f"{origin}: labels")
    return {
        "record_id": _scalar("coordinate", "", "record identifier", "str"),
        **signals,
        **_context(definition),
        **targets,
        "instrument": _scalar("label", "", "virtual instrument", "str"),
        "pressure_atm": _scalar("oracle", "atm", "gas pressure"),
        "stream": _scalar("oracle", "1", "fingerprint of the record's random stream", "int64"),
        "instrument_parameters": Variable(
            dims=("record", "parameter"),
            dtype="float64",
            kind="oracle",
            long_name="sampled instrument parameters, NaN where an instrument lacks one",
            attrs={"parameters": definition.parameter_names},
        ),
    }


def _scalar(kind: _Kind, units: str, long_name: str, dtype: Dtype = "float64") -> Variable:
    return Variable(dims=("record",), dtype=dtype, kind=kind, units=units, long_name=long_name)


def _scan(kind: _Kind, long_name: str, **options: Any) -> Variable:
    dims = ("record", "sample")
    return Variable(
        dims=dims, dtype="float32", kind=kind, units="1", long_name=long_name, **options
    )


def _chosen(
    offered: dict[str, Variable], kind: _Kind, names: tuple[str, ...] | None, place: str
) -> dict[str, Variable]:
    if names is None:
        return offered
    for name in names:
        if name not in offered:
            raise InputError(f"{place}: {name!r} is not on offer. {suggest(name, offered)}")
    return {
        name: replace(each, kind=kind if name in names else "oracle")
        for name, each in offered.items()
    }


def _signals(definition: Definition) -> dict[str, Variable]:
    if definition.technique == "TDLAS-DA":
        return {"raw_scan": _scan("input", "detector signal", shuffle="bit")}
    if definition.technique == "NDIR":
        power = "erg s-1 cm-2 sr-1"
        return {
            "ratio": _scalar("input", "1", "active channel over reference channel"),
            "active_channel": _scalar("input", power, "active channel"),
            "reference_channel": _scalar("input", power, "reference channel"),
        }
    signals = {
        f"demod_{h}f": _scan("input", f"in-phase lock-in signal of harmonic {h}")
        for h in definition.harmonics
    }
    if {1, 2} <= set(definition.harmonics):
        signals["ratio_2f1f"] = _scan("input", "magnitude of harmonic 2 over that of harmonic 1")
    return signals


def _context(definition: Definition) -> dict[str, Variable]:
    """What comes with the signals, whichever of them are inputs."""
    context = {}
    if definition.technique == "NDIR":
        for name in DATA_SHEET:
            quantity, _, unit = name.rpartition("_")
            units = "cm-1" if unit == "cm1" else unit
            context[name] = _scalar("input", units, f"data sheet: {quantity.replace('_', ' ')}")
        context["filter_shape"] = _scalar("input", "", "data sheet: filter shape", "str")
        context["ratio_clean"] = _scalar("oracle", "1", "channel ratio without noise")
    if definition.series:
        context["series"] = _scalar("input", "1", "number of the time series", "int32")
        context["time"] = _scalar("input", "s", "time from the start of the series")
    return context


def _targets(definition: Definition) -> dict[str, Variable]:
    names = [gas.molecule for gas in definition.gases]
    targets = {"concentration_ppm": _scalar("label", "ppm", f"{names[0]} mole fraction")}
    if len(names) > 1:
        for name in names:
            targets[concentration_name(name)] = _scalar("label", "ppm", f"{name} mole fraction")
    targets["temperature_K"] = _scalar("label", "K", "gas temperature")
    if definition.technique == "TDLAS-DA":
        targets["absorbance_clean"] = _scan("label", "absorbance without instrument effects")
    if any(pool.ood for pool in definition.pools):
        targets["ood_label"] = _scalar("label", "1", "1 for an unseen instrument", "int8")
    return targets
