"""Choosing the baselines of a contract, and giving them its settings."""

from collections.abc import Iterator
from difflib import get_close_matches

from spectrove import plugins
from spectrove.baselines.interface import Baseline, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.documents import convert
from spectrove.errors import PluginError, wrong_type
from spectrove.progress import tell

_GROUP = "baselines"


def baseline_for(baseline: str | Baseline, contract: BenchmarkContract) -> Baseline:
    """A baseline that suits the contract. One given by name gets the contract's settings."""
    method = _configured(baseline, contract) if isinstance(baseline, str) else baseline
    if not isinstance(method, Baseline):
        raise wrong_type("baseline", baseline, "a name, or an instance of a spectrove.Baseline")
    if not method.suits(contract):
        name = baseline if isinstance(baseline, str) else type(baseline).__name__
        others = ", ".join(suited_baselines(contract)) or "none of the installed ones does"
        raise UnsuitedError(
            f"The baseline {name!r} does not suit {contract.name}. Use one that does: {others}."
        )
    return method


def check_baselines(contract: BenchmarkContract) -> None:
    """Refuse misspelt baselines and wrong settings, with as few imports as that takes.

    A baseline that is not installed passes, since predictions can be scored without it. In a draft
    it doesn't: pinning a draft runs its baselines.
    """
    for spec in contract.baselines:
        method = spec.method or spec.name
        if method in plugins.built_in(_GROUP) or method in plugins.names(_GROUP):
            has_run = any(spec.name in scores for scores in contract.baseline_scores.values())
            if spec.settings and (contract.is_draft or not has_run):
                _configured(spec.name, contract)
        elif contract.is_draft or (
            not contract.is_pinned and get_close_matches(method, plugins.names(_GROUP), cutoff=0.8)
        ):
            _load(method)  # Raises the error that names the plug-in.


def default_baselines(contract: BenchmarkContract) -> list[str]:
    """The contract's mandatory baselines, then the other installed ones that suit it."""
    mandatory = [spec.name for spec in contract.baselines]
    used = {*mandatory, *(spec.method for spec in contract.baselines)}
    others = [name for name in suited_baselines(contract) if name not in used]
    return mandatory + [name for name in others if _load(name).runs_unasked(contract)]


def suited_baselines(contract: BenchmarkContract) -> Iterator[str]:
    """The names of the baselines that suit a contract, the built-in ones first."""
    named = [spec.method or spec.name for spec in contract.baselines]
    for name in dict.fromkeys([*plugins.declared(_GROUP), *named]):
        try:
            kind = _load(name)
            overrides_suits = kind.suits.__qualname__ != Baseline.suits.__qualname__
            if (overrides_suits or name in named) and kind.suits(contract):
                yield name
        except Exception as error:
            if name in plugins.built_in(_GROUP):
                raise
            tell(f"The baseline {name!r} is left out. {type(error).__name__}: {error}")


def _load(method: str) -> type[Baseline]:
    kind = plugins.load(_GROUP, method)
    if not (isinstance(kind, type) and issubclass(kind, Baseline)):
        raise PluginError(f"The baseline {method!r} must be a subclass of spectrove.Baseline.")
    return kind


def _configured(name: str, contract: BenchmarkContract) -> Baseline:
    """The baseline of a name, which may be the contract's own label for a method and settings."""
    if name in contract.frozen_baselines:
        raise UnsuitedError(
            f"{contract.name} holds the scores of {name!r}, and not its code. Run another "
            "baseline, or give the model itself to Benchmark.evaluate."
        )
    spec = next((spec for spec in contract.baselines if spec.name == name), None)
    method, settings = (spec.method or name, spec.settings) if spec else (name, {})
    return convert(settings, _load(method), f"{contract.name}: baselines: {name}")
