"""The shipped baselines, by name. A baseline's module is imported only when it may be needed."""

import importlib
from collections.abc import Iterator

from spectrove.baselines.interface import Baseline, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.documents import convert
from spectrove.errors import InputError, suggest

# Each is the module under `spectrove.baselines`, and the `Method` in it.
_FOR_RECORDS = {
    "ridge": "baselines.ridge:Ridge",
    "wing-poly": "gas.baselines.wings:WingPolynomial",
    "moving-average": "gas.baselines.smoothing:MovingAverage",
    "mahalanobis": "gas.baselines.mahalanobis:Mahalanobis",
    "planck-bridge": "gas.baselines.bridge:PlanckBridge",
    "physics": "gas.baselines.physics.method:Physics",
}
_FOR_TABLES = {
    "polynomial": "atmosphere.emulators:Polynomial",
    "gaussian-process": "atmosphere.emulators:GaussianProcess",
}
_FOR_FIELDS = {
    "persistence": "tasks.baselines.persistence:Persistence",
    "climatology": "tasks.baselines.climatology:Climatology",
    "linear-trend": "tasks.baselines.trend:LinearTrend",
    "optimal-interpolation": "tasks.baselines.interpolation:OptimalInterpolation",
    "principal-components": "tasks.baselines.components:PrincipalComponents",
}
_KNOWN = _FOR_RECORDS | _FOR_TABLES | _FOR_FIELDS


def _shipped(contract: BenchmarkContract) -> dict[str, str]:
    if not contract.by_record:
        return _FOR_FIELDS
    return _FOR_TABLES if contract.task == "emulation" else _FOR_RECORDS


def _load(place: str) -> type[Baseline]:
    module, _, attribute = place.partition(":")
    kind: type[Baseline] = getattr(importlib.import_module(f"spectrove.{module}"), attribute)
    return kind


def _configured(name: str, contract: BenchmarkContract) -> Baseline:
    stated = next((each for each in contract.baselines if each.name == name), None)
    kind = _load(_KNOWN[_method_name(name, contract)])
    return convert(stated.settings if stated else {}, kind, f"{contract.name}: baselines: {name}")


def _method_name(name: str, contract: BenchmarkContract) -> str:
    methods = {baseline.name: baseline.method for baseline in contract.baselines}
    if (shipped := methods.get(name) or name) not in _KNOWN:
        choices = {*_KNOWN, *methods} - {name}
        raise InputError(f"No baseline is called {shipped!r}. {suggest(shipped, choices)}")
    return shipped


def method(name: str | Baseline, contract: BenchmarkContract) -> Baseline:
    """The baseline of that name, with the settings that the contract gives it."""
    if isinstance(name, Baseline):
        return name
    shipped = _method_name(name, contract)
    if shipped not in _shipped(contract) or not _load(_KNOWN[shipped]).suits(contract):
        others = ", ".join(suited(contract)) or "none of the shipped ones does"
        raise UnsuitedError(
            f"The baseline {shipped!r} does not suit {contract.name}. Use one that does: {others}."
        )
    return _configured(name, contract)


def check_baselines(contract: BenchmarkContract) -> None:
    """Refuse unknown baselines and settings, with as few imports as that takes."""
    for baseline in contract.baselines:
        _method_name(baseline.name, contract)
        has_run = any(baseline.name in scores for scores in contract.baseline_scores.values())
        if baseline.settings and (contract.is_draft or not has_run):
            _configured(baseline.name, contract)


def suited(contract: BenchmarkContract) -> Iterator[str]:
    return (name for name, place in _shipped(contract).items() if _load(place).suits(contract))


def names(contract: BenchmarkContract) -> list[str]:
    """The contract's mandatory baselines, then the other shipped ones that suit it."""
    mandatory = [each.name for each in contract.baselines]
    used = {*mandatory, *(each.method for each in contract.baselines)}
    return mandatory + [name for name in suited(contract) if name not in used]
