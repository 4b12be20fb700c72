"""Making and checking contracts, and verifying the reports that cite them."""

import functools
import itertools
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress

from spectrove.api.scores import as_registered, prepare, with_skill
from spectrove.audit import open_cuts
from spectrove.audit.sharing import shared
from spectrove.audit.soundness import OverlapError, check_datasets, hidden_figures
from spectrove.baselines.registry import check_baselines, method
from spectrove.building.missing import ensure
from spectrove.cataloging.index import kept_contracts
from spectrove.errors import GatedError, InputError, MissingError, StorageError
from spectrove.formats.predictions import writing
from spectrove.scoring import derived, examples, groups, lookup, pins
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.keys import check_inputs, check_keys
from spectrove.scoring.lookup import ContractLike
from spectrove.scoring.registry import Registry
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import Submitted, evaluate
from spectrove.scoring.submissions import discrepancies, model_hash
from spectrove.store.reader import Split
from spectrove.store.root import Location, Root, public_url
from spectrove.store.schema import check_name

_TEMPLATE_MEMBERS = 2


def new_like(
    model: ContractLike, name: str, datasets: Mapping[str, str], root: Root, known_faults: str = ""
) -> BenchmarkContract:
    """A pinned contract with another's inputs, outputs and metrics, on datasets by split.

    If the splits overlap it is left without pins, and is refused until it is mended or says so.
    """
    original = lookup.find_contract(model, root)
    if not original.by_record:
        raise InputError(f"{original.name} is cut from files. Copy it, and change its 'files'.")
    contract = derived.like(original, check_name(name), datasets).replace(known_faults=known_faults)
    ensure(contract.datasets(), root)
    splits = [Split(root, name) for name in contract.datasets()]
    contract = derived.narrowed(contract, root)
    try:
        contract = _checked(contract, root, None)
    except OverlapError as overlap:
        warnings.warn(f"{name} can't be used as it is. {overlap}", stacklevel=1)
    for earlier, later in itertools.combinations(splits, 2):
        # An instrument whose figures are plain numbers is the same in every record, by design.
        with suppress(GatedError):
            for finding in shared(earlier, later, ["shared-instruments"]):
                warnings.warn(f"{finding.message} Run `spectrove audit`.", stacklevel=1)
    return contract


def check(
    contract: ContractLike,
    root: Root,
    *,
    registry: Location | None = None,
    remove_open_cuts: bool = False,
) -> BenchmarkContract:
    """The contract, once it is found sound, and its datasets are there and have its pins.

    Nothing else edits a contract file: one without pins gets them, and a draft its datasets too.
    The root keeps a copy, so that the contract's name finds it.
    """
    if remove_open_cuts and root.exists(lookup.CHALLENGE):
        raise InputError(f"The challenge in {root} needs its datasets. Use another root.")
    stated = lookup.find_contract(contract, root, registry=registry)
    where, url = Registry.at(registry, root), lookup.file_of(contract)
    found = _with_data(stated, url, root, where, may_repin=True)
    if remove_open_cuts and (removed := open_cuts.remove_open_cuts(found, root)):
        _tell(f"Removed {', '.join(removed)}.")
    found = _checked(found, root, registry)
    is_gated = found.data and found.data.gated and root.has_private
    if is_gated and root.private.is_local and root.private.children():
        root.private.make_private(root)  # The first release left it open to other users.
    if url and found != stated:
        from spectrove.tasks.contract_file import write_pins

        where.refuse_rival(found)
        write_pins(url, found)
        _tell(f"Pinned {public_url(url)} as {found.content_hash()[:12]}.")
    elif where.hash_of(found.name, found.version) not in (None, found.content_hash()):
        _tell(
            f"{found.name} {found.version} is registered with other rules, so reports under these "
            "are exploratory. Raise the version."
        )
    if danger := hidden_figures(found, root):
        _tell(f"Keep this contract private. {danger}")
    elif url:
        _keep(found, root, url)
    for name in kept_contracts(root) if found.data and not found.data.gated else ():
        other = _kept(name, root)
        cuts = open_cuts.open_cuts(other, root, root) if other and other.is_pinned else []
        if set(cuts) & set(found.datasets()):
            _tell(f"{found.name} shows labels that {name} gates. Don't publish them together.")
    return found


def register(
    contract: ContractLike, root: Root, *, registry: Location | None = None
) -> BenchmarkContract:
    """Check a contract and enter it in the registry. A draft is pinned there, not in its file."""
    found = lookup.find_contract(contract, root, registry=registry)
    where, url = Registry.at(registry, root), lookup.file_of(contract)
    if not (lookup.is_shipped(found) or (found.is_pinned and where.refuse_rival(found))):
        found = _checked(_with_data(found, url, root, where, may_repin=False), root, registry)
        if danger := hidden_figures(found, root):
            raise InputError(danger)
        where.refuse_rival(found)
        if url:
            _keep(found, root, url)
    where.register(found)
    return found


def _with_data(
    contract: BenchmarkContract,
    url: Location | None,
    root: Root,
    registry: Registry,
    *,
    may_repin: bool,
) -> BenchmarkContract:
    """The contract with its datasets built or cut. Its keys are checked before that work."""
    check_keys(contract)
    check_baselines(contract)
    if not (contract.data and url):
        return prepare(contract, root)
    from spectrove.baselines.geo import pinning

    is_registered = registry.hash_of(contract.name, contract.version) is not None
    if is_registered and not contract.is_pinned:
        contract = as_registered(contract, registry)
        if not contract.is_pinned:
            raise InputError(
                f"{public_url(url)} was edited after {contract.name} {contract.version} was "
                f"registered in {registry}. Raise the version, or undo the edit."
            )
    try:
        return pinning.with_datasets(contract, url, root)
    except pinning.StaleError as stale:
        if is_registered or not may_repin:
            raise
        _tell(f"{stale.cause} Its datasets are cut again.")
        return pinning.with_datasets(contract.replace(draft_hash=""), url, root)


def _checked(
    contract: BenchmarkContract, root: Root, registry: Location | None
) -> BenchmarkContract:
    """The contract with its pins, once it is found to fit its datasets."""
    if not (contract.by_record or contract.is_pinned):
        contract = contract.replace(cut_format=2)  # Written by hand, and pinned for the first time.
    check_datasets(contract, root)
    check_inputs(contract, root)
    for baseline in contract.baselines:
        method(baseline.name, contract)
    for other in contract.related:
        lookup.find_contract(other, root, registry=registry)
    for split, part in contract.parts.items():
        pins.open_inputs(contract, split, root)
        pins.check_fit(contract, split, Split(root, part.dataset).description)
        with suppress(GatedError):
            for track in (None, *part.references):
                pins.open_truth(contract, split, root, track)
    with suppress(GatedError):
        groups.check_keys(contract, root)
    open_cuts.refuse_open_cuts(contract, root, root)
    if contract.is_pinned:
        return contract
    return pins.pinned(contract, functools.partial(Split, root))


def _keep(contract: BenchmarkContract, root: Root, url: Location) -> None:
    """Bring the root's copy up to date, unless the root can't be written or a challenge uses it."""
    if contract.name in lookup.shipped_contracts():
        return
    lookup.remember_file(contract, root, url)
    kept = _kept(contract.name, root)
    if kept and kept.content_hash() == contract.content_hash():
        return
    try:
        if kept and root.exists(lookup.CHALLENGE):
            raise InputError("Its challenge may depend on the copy that it has.")
        lookup.keep_contract(contract, root, replace=True)
    except (InputError, StorageError) as error:
        _tell(f"The name {contract.name} does not find this contract in {root}. {error}")


def _kept(name: str, root: Root) -> BenchmarkContract | None:
    with suppress(InputError):  # A damaged copy is no reason to refuse a sound contract.
        return lookup.kept_contract(name, root)
    return None


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def write_template(contract: BenchmarkContract, url: Location, split: str, root: Root) -> None:
    """Write predictions of the right form, whose values are yet to be filled in."""
    dataset = Split(root, prepare(contract, root, [split]).part(split).dataset)
    members = _TEMPLATE_MEMBERS if contract.variant == "probabilistic" else None
    writing.write_template(url, examples.expected(contract, dataset, members))


def verify(
    report: Report | Location,
    predictions: Submitted,
    root: Root,
    *,
    contract: ContractLike | None = None,
    model: Location | None = None,
    tracks: Mapping[str, Submitted] | None = None,
    registry: Location | None = None,
) -> list[str]:
    """Where a report differs from what its predictions give under the contract that it cites."""
    claimed = report if isinstance(report, Report) else Report.from_json(report)
    if contract is None:
        try:
            contract = Registry.at(registry, root).find(claimed.contract_hash)
        except MissingError:
            contract = check_name(claimed.contract)
    # Unlike `score`, this takes any contract under which a report may once have been made.
    rules = prepare(contract, root, [claimed.split, *(tracks or ())], registry=registry)
    report = evaluate(
        with_skill(rules, claimed.split, root) if claimed.skill else rules,
        predictions,
        claimed.split,
        root,
        tracks=tracks,
        against=claimed.against,
        stored_hash=claimed.predictions_hash,
    ).report
    standing = Registry.at(registry, root).standing(rules)
    report = report.replace(contract_hash=rules.content_hash(), **standing._asdict())
    faults = discrepancies(claimed, report)
    if model and (found := model_hash(model)) != claimed.model_hash:
        faults.insert(0, f"model_hash is reported as {claimed.model_hash!r}, and is {found!r}")
    return faults
