"""Making and checking contracts, and verifying the reports that cite them."""

import functools
import itertools
import warnings
from collections.abc import Mapping
from contextlib import suppress

from spectrove.api.scores import prepare, score
from spectrove.audit.sharing import shared
from spectrove.audit.soundness import check_datasets
from spectrove.building.missing import ensure
from spectrove.errors import GatedError, InputError, MissingError
from spectrove.formats.predictions import writing
from spectrove.scoring import derived, examples, lookup, pins
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.lookup import ContractLike
from spectrove.scoring.registry import Registry
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import Submitted
from spectrove.scoring.submissions import discrepancies, model_hash
from spectrove.store.reader import Split
from spectrove.store.root import Location, Root
from spectrove.store.schema import check_name

_TEMPLATE_MEMBERS = 2


def new_like(
    model: ContractLike, name: str, datasets: Mapping[str, str], root: Root, known_faults: str = ""
) -> BenchmarkContract:
    """A pinned contract with another's inputs, outputs and metrics, on datasets by split."""
    original = lookup.find_contract(model, root)
    if not original.by_record:
        raise InputError(f"{original.name} is cut from files. Copy it, and change its 'files'.")
    contract = derived.like(original, check_name(name), datasets).replace(known_faults=known_faults)
    ensure(contract.datasets(), root)
    check_datasets(contract, root)
    splits = [Split(root, name) for name in contract.datasets()]
    for earlier, later in itertools.combinations(splits, 2):
        # An instrument whose figures are plain numbers is the same in every record, by design.
        with suppress(GatedError):
            for finding in shared(earlier, later, ["shared-instruments"]):
                warnings.warn(f"{finding.message} Run `spectrove audit`.", stacklevel=1)
    return _pinned(contract, root)


def _pinned(contract: BenchmarkContract, root: Root) -> BenchmarkContract:
    pinned = pins.pinned(contract, functools.partial(Split, root))
    for split, part in pinned.parts.items():
        pins.check_fit(pinned, split, Split(root, part.dataset).description)
    return pinned


def check(
    contract: ContractLike, root: Root, *, registry: Location | None = None
) -> BenchmarkContract:
    """The contract, once its datasets are there and have its pins.

    A file that has no pins yet gets them, and a draft its datasets too.
    """
    found = lookup.find_contract(contract, root, registry=registry)
    found = prepare(contract, root, build=found.data is not None, registry=registry)
    check_datasets(found, root)
    for split, part in found.parts.items():
        pins.open_inputs(found, split, root)
        pins.check_fit(found, split, Split(root, part.dataset).description)
        with suppress(GatedError):
            for track in (None, *part.references):
                pins.open_truth(found, split, root, track)
    if not found.is_pinned:
        found = _pinned(found, root)
        if not isinstance(contract, BenchmarkContract) and lookup.is_file(contract):
            from spectrove.tasks.contract_file import write_pins

            write_pins(contract, found)
    return found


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
    recomputed = score(
        contract,
        predictions,
        claimed.split,
        root,
        tracks=tracks,
        against=claimed.against,
        registry=registry,
    )
    faults = discrepancies(claimed, recomputed)
    if model and (found := model_hash(model)) != claimed.model_hash:
        faults.insert(0, f"model_hash is reported as {claimed.model_hash!r}, and is {found!r}")
    return faults
