"""Which variables a gas dataset has, and which of them a model may read."""

from msgspec.structs import replace

from spectrove.datasets.schema import Variable
from spectrove.errors import InputError, suggest
from spectrove.gas.simulation.definition import Definition
from spectrove.gas.variable_names import (
    DATA_SHEET,
    VARIABLES,
    concentration,
    concentration_name,
    instrument_parameters,
)


def variables(definition: Definition, origin: str) -> dict[str, Variable]:
    """Every variable. Signals and targets that the definition leaves out are oracle values."""
    context = []
    if definition.technique == "NDIR":
        context += [*DATA_SHEET, "filter_shape", "ratio_clean"]
    if definition.series:
        context += ["series", "time"]
    return {
        **_named("record_id"),
        **_chosen(_signals(definition), definition.inputs, f"{origin}: inputs"),
        **_named(*context),
        **_chosen(_targets(definition), definition.labels, f"{origin}: labels"),
        **_named("instrument", "pressure_atm", "stream"),
        "instrument_parameters": instrument_parameters(definition.parameter_names),
    }


def _named(*names: str) -> dict[str, Variable]:
    return {name: VARIABLES[name] for name in names}


def _chosen(
    offered: dict[str, Variable], names: tuple[str, ...] | None, place: str
) -> dict[str, Variable]:
    if names is None:
        return offered
    for name in names:
        if name not in offered:
            raise InputError(f"{place}: {name!r} is not on offer. {suggest(name, offered)}")
    return {
        name: each if name in names else replace(each, kind="oracle")
        for name, each in offered.items()
    }


def _signals(definition: Definition) -> dict[str, Variable]:
    if definition.technique == "TDLAS-DA":
        return _named("raw_scan")
    if definition.technique == "NDIR":
        return _named("ratio", "active_channel", "reference_channel")
    ratio = ["ratio_2f1f"] if definition.harmonics[:2] == (1, 2) else []
    return _named(*(f"demod_{h}f" for h in definition.harmonics), *ratio)


def _targets(definition: Definition) -> dict[str, Variable]:
    molecules = [gas.molecule for gas in definition.gases]
    targets = {"concentration_ppm": concentration(molecules[0])}
    if len(molecules) > 1:
        targets |= {concentration_name(each): concentration(each) for each in molecules}
    targets |= _named("temperature_K")
    if definition.technique == "TDLAS-DA":
        targets |= _named("absorbance_clean")
    if any(pool.ood for pool in definition.pools):
        targets |= _named("ood_label")
    return targets
