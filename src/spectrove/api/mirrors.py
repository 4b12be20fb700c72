"""`spectrove.mirror`."""

from collections.abc import Iterator, Sequence

from spectrove.cataloging.index import contract_key, kept_contracts
from spectrove.errors import MissingError, suggest
from spectrove.publishing import mirroring
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.lookup import find_contract, shipped_contracts
from spectrove.store.root import Location, Root, StorageOptions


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
            is left out. By default all that the source holds.
        source_options: The `storage_options` of the source and its private root.
        destination_options: Those of the destination and its private root.
        private_root: Where the source's gated truth is.
        destination_private_root: Where gated truth goes.
        replace: Overwrite other data of the same name.
        verify: Read back what a remote destination has, and mend any damage.
        public: Make a new repository on the Hugging Face Hub public.
    """
    origin = Root.at(source, source_options, private=private_root)
    names = [names] if isinstance(names, str) else names
    kept = {name: _kept(origin, name) for name in kept_contracts(origin)}
    held = mirroring.dataset_names(origin)
    wanted = [dataset for name in names for dataset in _datasets(name, held, kept, origin)] or held
    copied = {name.removeprefix(mirroring.TRUTH) for name in wanted}
    private = destination_private_root
    return mirroring.mirror(
        origin,
        Root.at(destination, destination_options),
        wanted,
        contracts={
            # Addresses are no part of a contract's hash, and may be signed.
            name: contract.replace(files={}).to_yaml().encode()
            for name, contract in kept.items()
            if not names or (not contract.is_draft and copied.issuperset(contract.datasets()))
        },
        private=Root.at(private, destination_options) if private else None,
        replace=replace,
        verify=verify,
        public=public,
    )


def _kept(root: Root, name: str) -> BenchmarkContract:
    return BenchmarkContract.parse(root.read(contract_key(name)), f"{root}/{contract_key(name)}")


def _datasets(
    name: str, held: Sequence[str], kept: dict[str, BenchmarkContract], root: Root
) -> Iterator[str]:
    if name.removeprefix(mirroring.TRUTH) in held:
        yield name
    elif name in kept or name in shipped_contracts():
        yield from (kept.get(name) or find_contract(name)).datasets()
    else:
        remedy = suggest(name, [*held, *kept])
        raise MissingError(f"{root} has no dataset or contract called {name!r}. {remedy}")
