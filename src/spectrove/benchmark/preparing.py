"""Getting a contract's datasets into its root: built from recipes, or cut from a user's files."""

from collections.abc import Mapping, Sequence

from spectrove.benchmark.skill import with_baseline_scores
from spectrove.benchmark.tasks import field_task
from spectrove.building import recipes
from spectrove.building.recipes import build_missing
from spectrove.contracts import derived, lookup, pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context


def with_registered_pins(contract: BenchmarkContract, context: Context) -> BenchmarkContract:
    """A contract that has no pins gets those it was registered with, unless it was edited since."""
    if contract.is_pinned:
        return contract
    entry = Registry.of(context).get(contract.name, contract.version)
    if entry is None or entry.plan_hash() != contract.plan_hash():
        return contract
    if contract.data is None:  # Its author wrote the keys that a cut would derive.
        unpinned = entry.with_parts(contract.parts).replace(cut_format=contract.cut_format)
        if unpinned != contract or entry.datasets() != contract.datasets():
            return contract
    return entry.replace(files=contract.files)


def with_built_datasets(
    contract: BenchmarkContract,
    context: Context,
    splits: Sequence[str] = (),
    *,
    build: bool = False,
) -> BenchmarkContract:
    """Build the shipped datasets that some of a contract's splits, or all, lack.

    They are built under the default root, and under any other with `build`. Side files other than
    the pinned ones give other datasets, and so a contract of their own, which is returned.
    """
    may_write = build or context.root.is_default
    if not context.side_files:
        if may_write:
            build_missing(recipes.shipped_among(contract.datasets(*splits)), context)
        return contract
    shipped = recipes.shipped_among(contract.datasets())
    if shipped == contract.datasets():
        sources = recipes.sources(shipped, context)
    else:  # The side files may be those of a user's own datasets, so they aren't refused as unused.
        sources = [recipes.source(name, context) for name in shipped]
    names = {old: new.description.name for old, new in zip(shipped, sources, strict=True)}
    if may_write:
        build_missing(names.values(), context)
    if all(old == new for old, new in names.items()):
        return contract
    variant = pins.pinned(derived.with_other_side_files(contract, names), context.dataset)
    if may_write:
        lookup.keep_contract(variant, context.root)
    return variant


def with_cut_datasets(
    contract: BenchmarkContract, files: Mapping[str, str], context: Context
) -> BenchmarkContract:
    """Cut a contract's datasets from `files`. A draft comes back with pins and baseline scores.

    Raises `StaleError` if the contract is pinned and the files have changed.
    """
    cut = field_task(contract.task).cut(contract, files, context)
    return cut if contract.is_pinned else with_baseline_scores(cut, context)
