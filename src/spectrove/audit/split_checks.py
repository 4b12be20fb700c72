"""Refusing a contract whose splits would make its scores meaningless."""

import itertools
import re
from collections.abc import Callable
from contextlib import suppress

from spectrove.audit.shared_data import shared_values
from spectrove.building.generator import Generator, generator_of
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.pins import check_role
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Description
from spectrove.errors import GatedError, InputError, SpectroveError
from spectrove.geo.units import conversion
from spectrove.shipped import contract_files

_DECLARATION = "The splits share random streams and ids."
_DENIAL = re.compile(r"(\bno\b|\bnot\b|\bnever\b|n't)[^,:]*")
# A sentence declares a leak with both words of a pair.
_DECLARING = (
    (r"\b(seed|stream|id)s?\b", r"\b(shar|same|common|identical|overlap|repeat|reus|duplicat)"),
    (r"\bsplits\b|\btrain.*\btest|\btest.*\btrain", r"\b(overlap|leak|one seed)"),
)


class OverlapError(InputError):
    """Two splits have ids or random streams in common, and the contract doesn't say so."""


def check_datasets(contract: BenchmarkContract, context: Context) -> None:
    """Refuse splits with the wrong roles or units, or with ids or streams in common.

    The contract needs no pins. Streams in gated truth that is out of reach are not compared.
    """
    datasets = {name: context.dataset(name) for name in contract.datasets()}
    check_descriptions(contract, lambda name: datasets[name].description)
    if declares_sharing(contract.known_faults):
        return
    for (first, earlier), (second, later) in itertools.combinations(contract.parts.items(), 2):
        if earlier.dataset == later.dataset:
            raise InputError(
                f"{later.dataset} is given for {first} and {second}, which would leak. Give each "
                "split a dataset of its own."
            )
        pair = datasets[earlier.dataset], datasets[later.dataset]
        with suppress(GatedError):
            for finding in shared_values(*pair, ["shared-ids", "shared-seeds"]):
                if _is_shipped_fault(contract, {earlier.dataset, later.dataset}):
                    break
                advice = (generator_of(pair[1].description) or Generator).seeding_advice
                raise OverlapError(
                    f"{finding.message} {advice} To keep them, and to audit the leak, declare it "
                    f"with 'known_faults: {_DECLARATION}' in the contract, or with --known-faults "
                    "in `contract new`. "
                    "A sentence counts if it says that seeds, streams or ids are shared, the same "
                    "or repeated, or that the splits, or train and test, overlap or leak."
                )


def declares_sharing(known_faults: str) -> bool:
    """Whether a sentence says that seeds, streams or ids are shared, or that splits overlap.

    >>> declares_sharing("Pool seeds overlap."), declares_sharing("The baseline is weak.")
    (True, False)
    """
    sentences = re.split(r"[.;]\s", known_faults.lower().replace("_", " "))
    return any(
        all(re.search(word, _DENIAL.sub("", sentence)) for word in pair)
        for sentence in sentences
        for pair in _DECLARING
    )


def _is_shipped_fault(contract: BenchmarkContract, datasets: set[str]) -> bool:
    """Whether it has a shipped contract's datasets and `known_faults`, whose words are fixed."""
    return any(
        contract.known_faults == shipped.known_faults and datasets <= set(shipped.datasets())
        for shipped in map(BenchmarkContract.from_yaml, contract_files().values())
    )


def check_descriptions(contract: BenchmarkContract, describe: Callable[[str], Description]) -> None:
    """The part of `check_datasets` that reads no values, so the datasets need not be built."""
    labelled = []
    for split, part in contract.parts.items():
        for name in part.datasets:
            check_role(contract, split, describe(name))
        labelled.append(describe(part.dataset))
    if contract.by_record and labelled and (generator := generator_of(labelled[0])):
        generator.check_splits(contract, labelled)
    for name, field in (contract.features | contract.targets).items():
        stated = [(contract.name, field.units)]
        stated += [(d.name, d.variables[name].units) for d in labelled if name in d.variables]
        known = [(owner, units) for owner, units in stated if units]
        for (owner, units), (other, other_units) in itertools.pairwise(known):
            with suppress(SpectroveError):
                if conversion(units, other_units) == (1, 0):
                    continue
            raise InputError(
                f"{name} is in {units} in {owner}, and in {other_units} in {other}. Give the "
                "contract and all of its splits the same units."
            )
