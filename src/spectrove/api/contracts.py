"""Writing new contracts, comparing two, and verifying the reports that cite them."""

import itertools
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from spectrove import plugins
from spectrove.audit.shared_data import shared_values
from spectrove.audit.split_checks import OverlapError
from spectrove.baselines.selection import suited_baselines
from spectrove.benchmark import Benchmark
from spectrove.benchmark.checking import checked
from spectrove.benchmark.from_datasets import KEYS
from spectrove.benchmark.skill import with_baseline_scores
from spectrove.benchmark.tasks import field_task
from spectrove.building.recipes import ensure
from spectrove.contracts import derived, lookup
from spectrove.contracts.contract import SPLITS, BenchmarkContract
from spectrove.contracts.lookup import ContractLike
from spectrove.contracts.pins import pinned
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.schema import check_name
from spectrove.errors import (
    GatedError,
    InputError,
    MissingError,
    checks_arguments,
    suggest,
    wrong_type,
)
from spectrove.io.addresses import Location, public_url
from spectrove.io.files import check_free
from spectrove.io.roots import open_file
from spectrove.scoring.report import Report, differences
from spectrove.scoring.scorer import Submitted


@checks_arguments
def new_contract(
    out: Location | None = None,
    root: RootLike = None,
    *,
    name: str | None = None,
    task: str | None = None,
    like: ContractLike | None = None,
    replace: bool = False,
    **options: Any,
) -> Benchmark:
    """Write a contract file: for datasets in the root, or a draft for gridded or point files.

    With neither `task` nor `like`, it takes its inputs and outputs from the datasets.

    Args:
        out: The file to write; by default `NAME.yaml`.
        root: Where the datasets are.
        name: The contract's name; by default that of `out`, else `my-TASK`.
        task: A task on gridded or point data, such as `forecast`. With no files, a small sample
            is written too.
        like: In place of a task, the contract whose inputs, outputs and metrics to take.
        replace: Overwrite the file.
        **options: Those of `Benchmark.from_datasets`. With `like`: the datasets `train`, `val` and
            `test`, and `known_faults`. With `task`: the files `data`, `observed`, `prior`,
            `reanalysis`, `analysis` and `observations`, and `variable`, `units`, `variant`,
            `track`, `date_format`, `train_end` and `val_end`.

    Returns:
        The benchmark of the new file. Edit a draft, and then call its `check`.

    >>> new_contract("sst.yaml", task="forecast").contract.is_draft
    True
    """
    out = None if out is None else os.fspath(out)
    given = {key: str(value) for key, value in options.items() if value}
    name = check_name(name or (Path(public_url(out)).stem if out else f"my-{task or 'contract'}"))
    out, context = out or f"{name}.yaml", Context.at(root)
    check_free(out, None, replace=replace)
    for_like = given.keys() & {*SPLITS, "known_faults"}
    for_datasets = given.keys() & {*SPLITS, "held_out", *KEYS}
    if not (task or like) and "test" in given and given.keys() == for_datasets:
        stated = {key: options[key] for key in given}
        contract = Benchmark.from_datasets(name, root=context, replace=replace, **stated).contract
        lookup.remember_file(contract, context.root, out)
        contract.to_yaml(out)
    elif task and not like and for_datasets <= {"variant"}:
        if task not in plugins.names("tasks"):
            raise InputError(f"No task is called {task!r}. {suggest(task, plugins.names('tasks'))}")
        text = field_task(task).draft(task, name, given, out)
        with open_file(out, "wb") as file:
            file.write(text.encode())
    elif like and not task and given.keys() == for_like and for_like & set(SPLITS):
        contract = _like(lookup.find_contract(like, context), name, given, context)
        if contract.is_pinned:
            lookup.keep_contract(contract, context.root, replace=replace)
            lookup.remember_file(contract, context.root, out)
        contract.to_yaml(out)
    else:
        raise InputError(
            "Give your datasets with --train and --test, and perhaps --like to copy a contract's "
            "rules. Or give --task with your files. Leave out the options of the other ways."
        )
    # A bare name with no extension would be taken for a contract's name.
    return Benchmark(out if lookup.file_of(out) else f"./{out}", context)


def _like(
    model: BenchmarkContract, name: str, options: Mapping[str, str], context: Context
) -> BenchmarkContract:
    """If the splits overlap it is left without pins, and is refused until it is mended."""
    if not model.by_record:
        raise InputError(f"{model.name} is cut from files. Copy it, and change its 'files'.")
    datasets = {split: options[split] for split in SPLITS if split in options}
    contract = derived.like(model, name, datasets)
    contract = contract.replace(known_faults=options.get("known_faults", ""))
    ensure(contract.datasets(), context)
    splits = [context.dataset(name) for name in contract.datasets()]
    contract = derived.narrowed(contract, context)
    try:
        contract = checked(contract, context)
    except OverlapError as overlap:
        warnings.warn(f"{name} can't be used as it is. {overlap}", stacklevel=1)
    for earlier, later in itertools.combinations(splits, 2):
        # An instrument whose figures are plain numbers is the same in every record, by design.
        with suppress(GatedError):
            for finding in shared_values(earlier, later, ["shared-instruments"]):
                warnings.warn(f"{finding.message} Run `spectrove audit`.", stacklevel=1)
    return contract


@checks_arguments
def chain_contracts(
    first: ContractLike,
    second: ContractLike,
    out: Location,
    root: RootLike = None,
    *,
    name: str | None = None,
    replace: bool = False,
) -> BenchmarkContract:
    """Write and return a contract that scores a model of `first` followed by one of `second`.

    It has the inputs of `first` and the labels of `second`. Its name is by default that of `out`.
    """
    check_free(out, None, replace=replace)
    context = Context.at(root)
    start, end = (Benchmark(link, context).build().contract for link in (first, second))
    joined = field_task(end.task).chain(start, end, name or Path(public_url(out)).stem, context)
    usable = set(suited_baselines(joined))  # Some of the second's baselines need its own inputs.
    baselines = tuple(spec for spec in end.baselines if (spec.method or spec.name) in usable)
    joined = pinned(joined.replace(baselines=baselines), context.dataset)
    contract = with_baseline_scores(joined, context)
    contract.to_yaml(out)
    return contract


class ChangedKey(NamedTuple):
    """A key that two contracts give different values. `None` stands for the default."""

    key: str
    a: object
    b: object


def diff_contracts(
    a: ContractLike, b: ContractLike, root: RootLike = None, **places: Any
) -> list[ChangedKey]:
    """What two contracts say differently. It is empty just when they have the same hash.

    >>> diff_contracts("ch4-t1-v0", "ch4-t1-v1")[0]
    ChangedKey(key='name', a='ch4-t1-v0', b='ch4-t1-v1')
    """
    context = Context.at(root, **places)
    keys = [lookup.find_contract(one, context).replace(files={}).to_dict() for one in (a, b)]
    return list(itertools.starmap(ChangedKey, differences(keys[0], keys[1])))


def verify_report(
    report: Report | Location,
    predictions: Submitted,
    root: RootLike = None,
    *,
    contract: ContractLike | None = None,
    model: Location | None = None,
    tracks: Mapping[str, Submitted] | None = None,
    **places: Any,
) -> list[str]:
    """Compute a report again from its predictions, under the contract that it cites.

    Args:
        report: A report, or its JSON file.
        predictions: Those that it was made from.
        root: Where the contract's datasets are.
        contract: The contract, if neither the registry nor the report's name for it finds it.
        model: Also check this file or folder against the report's `model_hash`.
        tracks: The predictions for tracks with inputs of their own.
        **places: As for `Benchmark`.

    Returns:
        A sentence for each figure that differs. None means that the report holds.
    """
    context = Context.at(root, **places)
    if isinstance(report, str | os.PathLike):
        report = Report.from_json(report, context.options_for(report))
    elif not isinstance(report, Report):
        raise wrong_type("report", report, "a Report, or its JSON file")
    if contract is None:
        try:
            contract = Registry.of(context).find(report.contract_hash)
        except MissingError:
            contract = check_name(report.contract)
    return Benchmark(contract, context).verify(report, predictions, tracks=tracks, model=model)
