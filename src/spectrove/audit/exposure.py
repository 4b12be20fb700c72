"""Finding what a public root gives away of the labels that a contract keeps gated.

Labels are exposed by a dataset that copies them, such as an earlier open cut of the same files,
and by scores that were computed on all of them. `contract check` and `mirror` search a root's
datasets and contracts. A new challenge searches every file.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from spectrove.audit.label_copies import shows_labels, source_hash
from spectrove.catalogs.index import complete_stores, contract_key, kept_contracts, list_contents
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.pins import hidden_datasets
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import store_key
from spectrove.datasets.metadata import METADATA, locate
from spectrove.datasets.reader import Store, StoredDataset
from spectrove.errors import GatedError, InputError, IntegrityError, MissingError, SpectroveError
from spectrove.io.file_hash import file_hash
from spectrove.io.files import ZARR_MARKERS
from spectrove.io.roots import Root
from spectrove.scoring.report import Report

SCORES_FOLDER = "baseline-scores"
"""Where a root keeps baselines' scores. Those on hidden labels would tell of them."""
"""The folder of a root that keeps baselines' scores, in a folder for each dataset."""


def why_unpublishable(contract: BenchmarkContract, context: Context) -> str:
    """Why a contract must not be published, if it holds scores computed from hidden labels."""
    contract = contract.replace(draft_hash=contract.plan_hash())  # An edit leaves the old scores.
    for split in contract.baseline_scores.keys() & contract.parts.keys():
        if hidden_datasets(contract, split, context):
            return (
                f"{contract.name} holds its baselines' scores on the gated {split} labels, which "
                f"give those away. Delete '{split}' under 'baseline_scores' in its file, raise the "
                "version if it is registered, and run: spectrove contract check FILE"
            )
    return ""


def exposing_datasets(contract: BenchmarkContract, context: Context, public: Root) -> list[str]:
    """The datasets in `public` that show the gated labels of a contract of fields."""
    hidden = _gated_fields(contract, context)
    own = {truth.manifest.description.name for truth in hidden}

    def shows_hidden(name: str) -> bool:
        found = (locate(public, store_key(name, truth=is_truth)) for is_truth in (False, True))
        return any(shows_labels(Store(public, *at), hidden, contract) for at in found if at)

    manifests = complete_stores(public) if hidden else ()
    names = [manifest.description.name for manifest in manifests if "lat" in manifest.arrays]
    return [name for name in names if name not in own and shows_hidden(name)]


def refuse_exposure(contract: BenchmarkContract, context: Context, public: Root) -> None:
    """Refuse if `public` shows the contract's gated labels, or scores on all of them."""
    cuts, kept, registered = _exposure(contract, context, public)
    if places := [*cuts, *kept, *registered]:
        raise InputError(
            f"{contract.name} gates its test labels, but {public} shows them, or scores on them, "
            f"in {', '.join(places)}. Use another root, or take those out with `spectrove contract "
            f"check FILE --root {public} --remove-open-cuts`, after which nothing can be scored on "
            "those datasets there. Whoever has read them still knows the labels."
        )


def remove_exposure(contract: BenchmarkContract, context: Context) -> list[str]:
    """Take out of a root all that `refuse_exposure` names, and return those names."""
    cuts, kept, registered = _exposure(contract, context, context.root)
    # The scores go first, as the cuts are what they are found by.
    for entry in registered.values():
        Registry.within(context.root).withdraw(entry, Registry.within(context.root.private))
    for key in kept:
        context.root.remove(key)
    for name in cuts:
        context.root.remove(f"{SCORES_FOLDER}/{name}")
        for key in (store_key(name, truth=True), store_key(name)):
            context.root.remove(f"{key}/{METADATA}")
            context.root.remove(key)
    context.forget()
    list_contents(context.root)
    return [*cuts, *kept, *registered]


def _exposure(
    contract: BenchmarkContract, context: Context, public: Root
) -> tuple[list[str], list[str], dict[str, BenchmarkContract]]:
    """The datasets that show hidden labels, and the kept and registered contracts with scores."""
    if not _gated_fields(contract, context):
        return [], [], {}
    cuts = exposing_datasets(contract, context, public)
    # The contract itself takes the place of the copy under its own name.
    others = (contract_key(name) for name in kept_contracts(public) if name != contract.name)
    kept = [key for key in others if _holds_scores(public, key, contract, public, cuts)]
    registered = {
        f"the registered {entry.name}@{entry.version}": entry
        for entry in Registry.within(public).contracts()
        if entry.content_hash() != contract.content_hash()
        and _has_hidden_scores(entry, contract, public, cuts)
    }
    return cuts, kept, registered


def _has_hidden_scores(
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
        has_same_inputs = any(part.inputs == ours.inputs != "" for ours in hidden)
        is_alike = other.name == contract.name or has_same_inputs
        if is_alike and not locate(public, store_key(part.dataset, truth=True)):
            return True
    return False


def _gated_fields(contract: BenchmarkContract, context: Context) -> list[Store]:
    """The gated truth of a contract of fields, as far as it is in reach."""
    names = [] if contract.by_record else hidden_datasets(contract, "test", context)
    with suppress(GatedError):
        return _truth_stores(context.dataset(name) for name in names if context.has(name))
    return []


def _truth_stores(datasets: Iterable[StoredDataset]) -> list[Store]:
    return [dataset.truth for dataset in datasets if dataset.public.manifest.truth_digest]


def refuse_exposure_in_any_file(
    contract: BenchmarkContract, source: Context, target: Context, published: Sequence[str]
) -> None:
    """Refuse if a challenge in `target` would show the gated labels that `source` holds.

    Every file of its root and registry is searched, and the datasets that are to be `published`.
    """
    public, registry = target.root, Registry.of(target)
    hidden = _truth_stores(map(source.dataset, contract.datasets(*contract.test_splits)))
    datasets = [source.dataset(name) for name in published]
    stores = [dataset.public for dataset in datasets]
    stores += _truth_stores(d for d in datasets if d.description.truth_access == "open")
    leaking = {s.manifest.description.name for s in stores if shows_labels(s, hidden, contract)}
    if leaking:
        raise InputError(
            f"{contract.name} can't be blind: the challenge would publish its test labels in "
            f"{', '.join(sorted(leaking))}. Use splits that have no records, random streams or "
            "test values in common."
        )
    keys = _stores_and_files(public)
    found = {f"{public}/{key}" for key in keys if _holds_labels(public, key, hidden, contract)}
    cuts = {PurePosixPath(url).stem for url in found}
    for root, listed in ((public, keys), (registry.root, registry.root.keys(registry.prefix))):
        found |= {f"{root}/{k}" for k in listed if _holds_scores(root, k, contract, public, cuts)}
    if found:
        raise InputError(
            f"{contract.name} can't be blind: its test labels, or scores on all of them, are open "
            f"in {', '.join(sorted(found))}. Remove those, or name a new --root (and --registry) "
            "and give the present one as --from. If others could read them, choose new test data."
        )


def _stores_and_files(root: Root) -> set[str]:
    """The Zarr stores at any depth of a root, and the files outside them."""
    keys = root.keys()
    stores = {str(path.parent) for path in map(PurePosixPath, keys) if path.name in ZARR_MARKERS}
    # A listing of all files does not follow links to folders.
    for folder in ("", "truth/"):
        stores |= {folder + name for name in root.children(folder) if name.endswith(".zarr")}
    stores.discard(".")
    return {
        key for key in (*stores, *keys) if stores.isdisjoint(map(str, PurePosixPath(key).parents))
    }


def _holds_labels(root: Root, key: str, hidden: list[Store], contract: BenchmarkContract) -> bool:
    """Whether it is a dataset that shows the hidden labels, or the file that they came from."""
    path = PurePosixPath(key)
    name = f"truth/{path.name}" if path.parent.name == "truth" else path.name
    try:
        if found := locate(root, name, key.removesuffix(name)):
            return shows_labels(Store(root, *found), hidden, contract)
    except IntegrityError as error:
        if b"spectrove_manifest" in root.read(f"{key}/{METADATA}"):
            raise InputError(
                f"{root}/{key} was renamed or is damaged, so it can't be searched for the hidden "
                f"labels of {contract.name}. Move it out of the public root."
            ) from error
    sources = set(filter(None, map(source_hash, hidden)))
    with suppress(MissingError):
        return bool(sources) and file_hash(f"{root}/{key}") in sources
    return False


def _holds_scores(
    root: Root, key: str, contract: BenchmarkContract, public: Root, cuts: Collection[str]
) -> bool:
    """Whether a file is a report on the contract's test data, or holds baselines' scores on it."""
    if key.startswith(f"{SCORES_FOLDER}/"):
        return PurePosixPath(key).parent.name in {*cuts, *contract.datasets(*contract.test_splits)}
    if not key.endswith((".yaml", ".yml", ".json")) or key.endswith(METADATA):
        return False
    with suppress(SpectroveError):
        report = Report.parse(root.read_if_present(key) or b"", key)
        return report.contract == contract.name and report.split in contract.test_splits
    with suppress(InputError, IntegrityError):  # A damaged file is no reason to refuse.
        other = BenchmarkContract.parse(root.read_if_present(key) or b"")
        return _has_hidden_scores(other, contract, public, cuts)
    return False
