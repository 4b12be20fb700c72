"""Open cuts: datasets in a public root that show the labels which a contract keeps gated.

Frozen scores on those labels give them away as well, so they are found and removed with the cuts.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

from spectrove.audit.copies import shows_labels
from spectrove.catalogs.delivery import list_contents
from spectrove.catalogs.index import complete_stores, contract_key, kept_contracts
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import kept_contract
from spectrove.contracts.pins import hidden_datasets
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import Manifest, store_key
from spectrove.datasets.metadata import METADATA, locate
from spectrove.datasets.reader import Store
from spectrove.errors import GatedError, InputError
from spectrove.io.roots import Root


def open_cuts(contract: BenchmarkContract, context: Context, public: Root) -> list[str]:
    """The names of those in `public`, for a contract of fields whose datasets are in `root`."""
    hidden = _hidden(contract, context)
    own = {truth.manifest.description.name for truth in hidden}
    return [
        name
        for manifest in (complete_stores(public) if hidden else ())
        if (name := manifest.description.name) not in own
        and any(shows_labels(store, hidden, contract) for store in _stores(public, manifest))
    ]


def refuse_open_cuts(contract: BenchmarkContract, context: Context, public: Root) -> None:
    """Refuse if `public` shows the contract's gated labels, or scores on all of them."""
    cuts = open_cuts(contract, context, public)
    kept, registered = _with_scores(contract, context, public, cuts)
    if places := [*cuts, *kept, *registered]:
        raise InputError(
            f"{contract.name} gates its test labels, but {public} shows them, or scores on them, "
            f"in {', '.join(places)}. Use another root, or take those out with `spectrove contract "
            f"check FILE --root {public} --remove-open-cuts`, after which nothing can be scored on "
            "those datasets there. Whoever has read them still knows the labels."
        )


def remove_open_cuts(contract: BenchmarkContract, context: Context) -> list[str]:
    """Take out of a root all that `refuse_open_cuts` names, and return those names."""
    cuts = open_cuts(contract, context, context.root)
    kept, registered = _with_scores(contract, context, context.root, cuts)
    # The scores go first, as the cuts are what they are found by.
    for entry in registered.values():
        Registry.within(context.root).withdraw(entry, Registry.within(context.root.private))
    for key in kept:
        context.root.remove(key)
    for name in cuts:
        for key in (store_key(name, truth=True), store_key(name)):
            context.root.remove(f"{key}/{METADATA}")
            context.root.remove(key)
    context.forget()
    list_contents(context.root)
    return [*cuts, *kept, *registered]


def has_scores(
    other: BenchmarkContract, contract: BenchmarkContract, public: Root, cuts: Collection[str]
) -> bool:
    """Whether `other` holds its baselines' scores on labels that `contract` hides.

    If its own labels are in `public`, it does so just if they are among the `cuts`. If they can't
    be compared, it is taken to where it has the same name or the same test inputs.
    """
    hidden = [contract.part(split) for split in contract.test_splits]
    scored = [other.parts.get(split) for split in other.baseline_scores.keys() & other.test_splits]
    for part in filter(None, scored):
        if part.dataset in [*cuts, *(ours.dataset for ours in hidden)]:
            return True
        is_alike = other.name == contract.name or any(
            part.inputs == ours.inputs != "" for ours in hidden
        )
        if is_alike and not locate(public, store_key(part.dataset, truth=True)):
            return True
    return False


def _with_scores(
    contract: BenchmarkContract, context: Context, public: Root, cuts: Collection[str]
) -> tuple[list[str], dict[str, BenchmarkContract]]:
    """The files of the other kept contracts that `has_scores` finds, and the registered ones."""
    if not _hidden(contract, context):
        return [], {}
    kept = []
    for name in kept_contracts(public):
        with suppress(InputError):  # A damaged copy is no reason to refuse a sound contract.
            # The contract itself takes the place of the copy under its own name.
            other = kept_contract(name, public) if name != contract.name else None
            if other and has_scores(other, contract, public, cuts):
                kept.append(contract_key(name))
    return kept, {
        f"the registered {entry.name}@{entry.version}": entry
        for entry in Registry.within(public).contracts()
        if entry.content_hash() != contract.content_hash()
        and has_scores(entry, contract, public, cuts)
    }


def _hidden(contract: BenchmarkContract, context: Context) -> list[Store]:
    """The gated truth of a contract of fields, as far as it is in reach."""
    names = [] if contract.by_record else hidden_datasets(contract, "test", context)
    splits = [context.dataset(name) for name in names if context.has(name)]
    with suppress(GatedError):
        return [split.truth for split in splits if split.public.manifest.truth_digest]
    return []


def _stores(public: Root, manifest: Manifest) -> Iterator[Store]:
    """The stores of a dataset of fields that lie in `public`."""
    for is_truth in (False, True) if "lat" in manifest.arrays else ():
        if found := locate(public, store_key(manifest.description.name, truth=is_truth)):
            yield Store(public, *found)
