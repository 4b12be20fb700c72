"""Checking that a contract is sound, and keeping the root's copy of it up to date."""

from collections.abc import Sequence
from contextlib import suppress

from spectrove import shipped
from spectrove.audit import exposure
from spectrove.audit.split_checks import check_datasets
from spectrove.baselines.selection import baseline_for, check_baselines
from spectrove.catalogs.index import kept_contracts
from spectrove.contracts import groups, lookup, pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import check_keys
from spectrove.contracts.pins import check_inputs
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context
from spectrove.errors import GatedError, InputError, MissingError, StorageError
from spectrove.io.addresses import Location
from spectrove.io.roots import Root
from spectrove.progress import tell


def check_before_scoring(
    contract: BenchmarkContract, context: Context, splits: Sequence[str]
) -> None:
    """The quick part of the checks, for scoring under a contract that isn't registered.

    A registered contract is spared: it can't be corrected, and its reports must stay comparable.
    """
    if lookup.is_shipped(contract):
        return
    check_keys(contract)
    check_baselines(contract)
    if not (contract.is_pinned or contract.is_draft):  # No `contract check` has passed it.
        with suppress(MissingError):  # Scoring needs only its own splits.
            check_datasets(contract, context)
    for split in splits:
        if split not in ("train", "val"):
            dataset = context.dataset(contract.part(split).dataset)
            pins.check_role(contract, split, dataset.description)


def check_splits(contract: BenchmarkContract, context: Context) -> None:
    """Refuse splits that overlap, groups that don't exist, and gated labels that are shown."""
    check_datasets(contract, context)
    with suppress(GatedError):
        groups.check_groups(contract, context)
    exposure.refuse_exposure(contract, context, context.root)


def checked(contract: BenchmarkContract, context: Context) -> BenchmarkContract:
    """The contract with its pins, once it has passed every check against its datasets."""
    if not (contract.by_record or contract.is_pinned):
        contract = contract.replace(cut_format=2)  # Written by hand, and pinned for the first time.
    for split, part in contract.parts.items():
        pins.open_inputs(contract, split, context)
        pins.check_fit(contract, split, context.dataset(part.dataset).description)
        with suppress(GatedError):
            for track in (None, *part.references):
                pins.open_truth(contract, split, context, track)
    check_inputs(contract, context)
    for baseline in contract.baselines:
        baseline_for(baseline.name, contract)
    for other in contract.related:
        lookup.find_contract(other, context)
    check_splits(contract, context)
    return contract if contract.is_pinned else pins.pinned(contract, context.dataset)


def update_kept_copy(contract: BenchmarkContract, root: Root, url: Location | None) -> None:
    """Let the contract's name find it, unless the root can't be written or a challenge uses it."""
    if contract.name in shipped.contract_files():
        return
    if url:
        lookup.remember_file(contract, root, url)
    kept = _kept(contract.name, root)
    if kept and kept.content_hash() == contract.content_hash():
        return
    try:
        if kept and root.exists(lookup.CHALLENGE):
            raise InputError("Its challenge may depend on the copy that it has.")
        lookup.keep_contract(contract, root, replace=True)
    except (InputError, StorageError) as error:
        tell(f"The name {contract.name} does not find this contract in {root}. {error}")


def warn_of_shown_labels(contract: BenchmarkContract, context: Context) -> None:
    """Say so if an open contract's datasets show labels that another contract in the root gates."""
    root = context.root
    for name in kept_contracts(root) if contract.data and not contract.data.gated else ():
        other = _kept(name, root)
        cuts = exposure.exposing_datasets(other, context, root) if other and other.is_pinned else []
        if set(cuts) & set(contract.datasets()):
            tell(f"{contract.name} shows labels that {name} gates. Don't publish them together.")


def _kept(name: str, root: Root) -> BenchmarkContract | None:
    with suppress(InputError):  # A damaged copy is no reason to refuse a sound contract.
        return lookup.kept_contract(name, root)
    return None


def check_can_freeze(contract: BenchmarkContract, name: str, context: Context) -> None:
    """Refuse a new baseline for a contract whose hash must stay, or under a name that is taken."""
    is_shipped = contract.name in shipped.contract_files()
    if is_shipped or Registry.of(context).hash_of(contract.name, contract.version):
        key = "name" if is_shipped else "version"
        raise InputError(
            f"{contract.name} {contract.version} is shipped or registered, and a new baseline "
            f"would change its hash. Give it another {key}, in its file or with "
            f"Benchmark(bench.contract.to_dict() | {{{key!r}: ...}}), and freeze the model there."
        )
    if context.root.exists(lookup.CHALLENGE):
        raise InputError(f"The challenge in {context.root} needs its contracts. Use another root.")
    if name in (baseline.name for baseline in contract.baselines):
        raise InputError(f"{contract.name} has a baseline called {name!r}. Choose another name.")
