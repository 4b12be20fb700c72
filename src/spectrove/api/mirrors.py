"""`spectrove.mirror`: choosing the datasets, contracts and registry entries that are copied."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from spectrove.audit.exposure import exposing_datasets, refuse_exposure, why_unpublishable
from spectrove.benchmark.skill import KnownScores
from spectrove.catalogs import mirroring
from spectrove.catalogs.index import CATALOG, complete_stores, kept_contracts, listed, store_names
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import (
    CHALLENGE,
    find_contract,
    is_shipped,
    kept_contract,
    refuse_if_edited,
)
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import TRUTH
from spectrove.datasets.schema import is_name
from spectrove.errors import (
    InputError,
    MissingError,
    as_names,
    check_types,
    checks_arguments,
    suggest,
)
from spectrove.io.addresses import Location, StorageOptions, is_file_name
from spectrove.io.roots import Root, root_at
from spectrove.shipped import contract_files


@checks_arguments
def mirror(
    source: Location | Root,
    destination: Location | Root,
    names: Sequence[str] | str = (),
    *,
    source_options: StorageOptions = None,
    destination_options: StorageOptions = None,
    private_root: Location | None = None,
    destination_private_root: Location | None = None,
    replace: bool = False,
    verify: bool = False,
    public: bool = False,
) -> mirroring.Mirrored:
    """Copy a root, or some of it, to any URL. What is there already is not copied again.

    Args:
        source: The root to copy from.
        destination: Any writable fsspec URL.
        names: Datasets, contracts with their datasets, or `truth/NAME`, without which gated truth
            is left out. By default all that the source holds, but for drafts and other contracts
            without pins. Registry entries travel with their contracts.
        source_options: The `storage_options` of the source and its private root.
        destination_options: Those of the destination and its private root.
        private_root: Where the source's gated truth is.
        destination_private_root: Where gated truth goes.
        replace: Overwrite other data of the same name.
        verify: Read back what a remote destination has, and mend any damage.
        public: Make a new repository on the Hugging Face Hub public.

    Returns:
        The `datasets` and `contracts` that were mirrored, the `copied_bytes`, and any `notes`.

    >>> import spectrove
    >>> _ = spectrove.build("ch4-t1-val-v1", root="data")
    >>> [store.name for store in mirror("data", "copy", "ch4-t1-val-v1").datasets]
    ['truth/ch4-t1-val-v1', 'ch4-t1-val-v1']
    """
    check_types(str | os.PathLike | Root, "a path or a URL", source=source, destination=destination)
    context = Context.at(source, source_options, private_root=private_root)
    origin, target = context.root, Context.at(destination, destination_options).root
    target.check_writable()
    names = as_names("names", names)
    held = _dataset_names(origin)
    kept = {
        name: found for name in kept_contracts(origin) if (found := kept_contract(name, origin))
    }
    wanted = [name for name in names if name.removeprefix(TRUTH) in held]
    named = [_named_contract(name, origin, [*held, *kept]) for name in names if name not in wanted]
    wanted += [name for contract in named if not contract.is_draft for name in contract.datasets()]
    wanted = wanted if names else held
    copied = {name.removeprefix(TRUTH) for name in wanted}
    registered = _registered(origin, [*kept.values(), *named], copied)
    due = [
        contract
        for contract in [*kept.values(), *(entry for entry, _ in registered.values())]
        if contract in named or _goes_with(contract, copied, is_whole_root=not names)
    ]
    for contract in kept.values():
        if contract in due:
            refuse_if_edited(contract, origin)
    notes = [
        f"{name} is not pinned and was not named, so it is left out."
        for name, contract in kept.items()
        if not (names or contract.is_pinned)
    ]
    contracts: dict[str, bytes] = {}
    entries: dict[str, bytes] = {}
    present = _existing_or_empty(target)
    for digest, contract in {contract.content_hash(): contract for contract in due}.items():
        if contract.is_pinned:
            if copied.intersection(exposing_datasets(contract, context, origin)):
                refuse_exposure(contract, context, origin)
            refuse_exposure(contract, context, present)
        # Addresses are no part of a contract's hash, and may be signed.
        content = contract.replace(files={}).to_yaml().encode()
        if danger := why_unpublishable(contract, context):
            if digest in {given.content_hash() for given in named}:
                raise InputError(danger)
            notes.append(f"{contract.name} {contract.version} is left out. {danger}")
            continue
        contracts |= {name: content for name, own in kept.items() if own.content_hash() == digest}
        scores = KnownScores(contract, context).public_files()  # The destination may have its own.
        entries |= {key: scores[key] for key in scores if not present.exists(key)}
        if digest in registered:
            entries |= Registry.within(present).new_files(*registered[digest])
    private = (
        root_at(destination_private_root, destination_options) if destination_private_root else None
    )
    options = mirroring.MirrorOptions(private, replace, verify, public)
    done = mirroring.mirror(context, target, wanted, options, contracts, entries)
    Registry.within(target).write_index()
    if not names and origin.exists(CHALLENGE):
        from spectrove.challenge.closing import copy_challenge

        notes += copy_challenge(origin, target)
    done.notes.extend(notes)
    return done


def _dataset_names(root: Root) -> list[str]:
    """The datasets in the catalog, and any complete store that it does not list yet."""
    names = {entry.dataset for entry in listed(root, required=False).values()}
    names |= {found.name for found in complete_stores(root, [*set(store_names(root)) - names])}
    if not names:
        raise MissingError(f"{root} has no {CATALOG} and no datasets. Check the address.")
    return sorted(names)


def _existing_or_empty(root: Root) -> Root:
    """The root, or an empty one in place of a repository that the mirror has yet to create."""
    if root.makes_commits:
        from spectrove.io.hub import NoRepositoryError

        try:
            root.exists(CATALOG)
        except NoRepositoryError:
            return root_at(os.devnull)
    return root


def _goes_with(contract: BenchmarkContract, datasets: set[str], *, is_whole_root: bool) -> bool:
    """Whether a contract that nobody named travels with these datasets."""
    if not contract.is_pinned:
        return False
    if is_whole_root and contract.by_record:
        return True
    # One whose test split was removed, as an open cut, still has scores on those labels.
    splits = ["test"] if is_whole_root or is_shipped(contract) else []
    return datasets.issuperset(contract.datasets(*splits))


def _named_contract(name: str, root: Root, known: Iterable[str]) -> BenchmarkContract:
    if is_name(name.partition("@")[0]) and not is_file_name(name):
        with suppress(MissingError):
            return find_contract(name, root)
    raise MissingError(f"{root} has no dataset or contract called {name!r}. {suggest(name, known)}")


def _registered(
    root: Root, others: Sequence[BenchmarkContract], datasets: set[str]
) -> dict[str, tuple[BenchmarkContract, str | None]]:
    """By hash, the contracts that are registered for a root, each with its date."""
    own = Registry.within(root)
    entries = {(entry.name, entry.version): (entry, own) for entry in own.contracts()}
    # A registry of the first release has no index, so over HTTP it answers only when asked.
    is_listed = root.is_local and Registry.of(Context(root)) == own
    shipped = map(BenchmarkContract.from_yaml, () if is_listed else contract_files().values())
    likely = [
        *others,
        *(contract for contract in shipped if datasets.intersection(contract.datasets())),
    ]
    for registry in dict.fromkeys([own, Registry.of(Context(root))]):
        for key in {(contract.name, contract.version) for contract in likely} - entries.keys():
            if entry := registry.get(*key):
                entries[key] = entry, registry
    return {
        entry.content_hash(): (entry, registry.standing(entry).registered)
        for entry, registry in entries.values()
    }
