"""`spectrove.mirror`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace as changed

from spectrove.audit.open_cuts import open_cuts, refuse_open_cuts
from spectrove.audit.soundness import hidden_figures
from spectrove.cataloging.index import kept_contracts
from spectrove.errors import InputError, MissingError, suggest
from spectrove.publishing import mirroring
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.lookup import (
    find_contract,
    is_file,
    is_shipped,
    kept_contract,
    shipped_contracts,
)
from spectrove.scoring.registry import Registry
from spectrove.store.root import Location, Root, StorageOptions
from spectrove.store.schema import is_name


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
    """
    origin = Root.at(source, source_options, private=private_root)
    target = Root.at(destination, destination_options)
    names = [names] if isinstance(names, str) else names
    held = mirroring.dataset_names(origin)
    kept = {
        name: found for name in kept_contracts(origin) if (found := kept_contract(name, origin))
    }
    wanted = [name for name in names if name.removeprefix(mirroring.TRUTH) in held]
    named = [_named(name, origin, [*held, *kept]) for name in names if name not in wanted]
    wanted += [name for contract in named if not contract.is_draft for name in contract.datasets()]
    wanted = wanted if names else held
    copied = {name.removeprefix(mirroring.TRUTH) for name in wanted}
    notes: dict[str, None] = {}

    def may_travel(contract: BenchmarkContract) -> bool:
        if danger := hidden_figures(contract, origin):
            if contract in named:
                raise InputError(danger)
            notes[f"{contract.name} {contract.version} is left out. {danger}"] = None
        return not danger

    def is_due(contract: BenchmarkContract) -> bool:
        if contract in named or not contract.is_pinned:
            return contract in named
        # A shipped contract is found without the root's help, and its test split alone scores.
        needed = contract.datasets("test") if is_shipped(contract) else contract.datasets()
        return not names or copied.issuperset(needed)

    contracts = {name: c for name, c in kept.items() if is_due(c) and may_travel(c)}
    for contract in contracts.values():
        if contract.is_pinned:
            if copied.intersection(open_cuts(contract, origin, origin)):
                refuse_open_cuts(contract, origin, origin)
            refuse_open_cuts(contract, origin, target)
    entries: dict[str, bytes] = {}
    for contract, date in _registered(origin, [*kept.values(), *named], copied):
        if is_due(contract) and may_travel(contract):
            entries |= Registry.within(target).new_files(contract, date)
    private = destination_private_root
    done = mirroring.mirror(
        origin,
        target,
        wanted,
        # Addresses are no part of a contract's hash, and may be signed.
        contracts={name: c.replace(files={}).to_yaml().encode() for name, c in contracts.items()},
        files=entries,
        private=Root.at(private, destination_options) if private else None,
        replace=replace,
        verify=verify,
        public=public,
    )
    Registry.within(target).write_index()
    for name, contract in kept.items():
        if not (names or contract.is_pinned):
            notes[f"{name} is not pinned and was not named, so it is left out."] = None
    return changed(done, notes=[*done.notes, *notes])


def _named(name: str, root: Root, known: Iterable[str]) -> BenchmarkContract:
    if is_name(name.partition("@")[0]) and not is_file(name):
        with suppress(MissingError):
            return find_contract(name, root)
    raise MissingError(f"{root} has no dataset or contract called {name!r}. {suggest(name, known)}")


def _registered(
    root: Root, others: Sequence[BenchmarkContract], datasets: set[str]
) -> Iterator[tuple[BenchmarkContract, str | None]]:
    """The contracts that are registered for a root, each with its date."""
    own = Registry.within(root)
    # A registry of the first release has no index, so over HTTP it answers only when asked.
    shipped = map(BenchmarkContract.from_yaml, shipped_contracts().values())
    versions = {
        (c.name, c.version) for c in [*others, *(c for c in shipped if datasets & {*c.datasets()})]
    }
    entries = {(c.name, c.version): (c, own) for c in own.contracts()}
    for registry in dict.fromkeys([own, Registry.at(None, root)]):
        for key in sorted(versions - entries.keys()):
            if found := registry.get(*key):
                entries[key] = found, registry
    for contract, registry in entries.values():
        yield contract, registry.standing(contract).registered
