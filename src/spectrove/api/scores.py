"""`spectrove.score`, `spectrove.load` and `spectrove.compare`."""

import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from spectrove.baselines.registry import check_baselines
from spectrove.building import recipes
from spectrove.building.missing import build_missing
from spectrove.errors import InputError, MissingError
from spectrove.formats.files import suffix
from spectrove.formats.predictions.interface import declared_runtime
from spectrove.scoring import comparison, derived, examples, lookup, pins, ranking
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.keys import check_keys
from spectrove.scoring.lookup import ContractLike
from spectrove.scoring.registry import Registry
from spectrove.scoring.report import Against, Comparison, Report
from spectrove.scoring.scorer import Submitted, compared_with, evaluate
from spectrove.scoring.submissions import model_hash
from spectrove.store.reader import Split
from spectrove.store.root import Location, Root, StorageOptions, options_for


def score(
    contract: ContractLike,
    predictions: Submitted,
    split: str = "test",
    root: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    tracks: Mapping[str, Submitted] | None = None,
    against: "Report | Against | Submitted | None" = None,
    model: Location | None = None,
    runtime: float | None = None,
    registry: Location | None = None,
    lines: recipes.LineFiles = (),
) -> Report:
    """Score predictions under a contract, on every track that it has.

    Args:
        contract: A name, a file at any URL, or a `BenchmarkContract`.
        predictions: A file at any URL, a DataFrame, a Series, a DataArray or a Dataset.
        split: `test`, or `val` to tune on.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec, for the root and for files on the same service.
        tracks: Predictions for the tracks that have inputs of their own, by name.
        against: For a degradation, the same model's report or predictions on the other contract.
        model: The model's file or folder, whose hash makes the report a submission.
        runtime: The seconds that predicting took, if the file doesn't say.
        registry: Where contracts are registered; by default `$SPECTROVE_REGISTRY`, else the root.
        lines: A HITRAN file, or several, for datasets that are computed from them.
    """
    root = Root.at(root, storage_options)
    splits = [split, *(tracks or ())]
    rules = prepare(contract, root, splits, lines, storage_options, registry=registry)
    standing = Registry.at(registry, root, storage_options).standing(rules)
    if strict := standing.status == "exploratory":
        check_rules(rules, root, splits)
    runtime = declared_runtime(runtime, "The entry")
    _check_tracks(rules, predictions)
    if not isinstance(against, Report | Against | None):
        against = _other_report(rules, against, split, root, storage_options)
    report = evaluate(
        with_skill(rules, split, root),
        predictions,
        split,
        root,
        tracks=tracks,
        against=against,
        storage_options=storage_options,
        strict=strict,
    ).report
    own_hash = model_hash(model, options_for(model, root, storage_options)) if model else ""
    if isinstance(against, Report) and len({own_hash, against.model_hash} - {""}) > 1:
        raise InputError(
            f"The {against.contract} report is of another model than this one. Enter both "
            "contracts with the same."
        )
    return report.replace(
        contract_hash=rules.content_hash(),
        **standing._asdict(),
        model_hash=own_hash,
        runtime_s=report.runtime_s if runtime is None else runtime,
        command="spectrove.score",
    )


def check_rules(contract: BenchmarkContract, root: Root, splits: Sequence[str]) -> None:
    """The quick part of `contract check`, for scoring under a contract that isn't registered.

    A registered contract is spared: it can't be corrected, and its reports must stay comparable.
    """
    if lookup.is_shipped(contract):
        return
    check_keys(contract)
    check_baselines(contract)
    if not (contract.is_pinned or contract.is_draft):  # No `contract check` has passed it.
        from spectrove.audit.soundness import check_datasets

        with suppress(MissingError):  # Scoring needs only its own splits.
            check_datasets(contract, root)
    for split in splits:
        if split not in ("train", "val"):
            pins.check_role(contract, split, Split(root, contract.part(split).dataset).description)


def with_skill(contract: BenchmarkContract, split: str, root: Root) -> BenchmarkContract:
    """A contract to score with, which has the baseline scores that a gated one leaves out.

    Its hash is not the contract's, so a report must be given that afterwards.
    """
    is_cut = contract.data or contract.chain
    if not is_cut or split != "test" or split in contract.baseline_scores:
        return contract
    if not (contract.baselines and pins.gated_datasets(contract, split, root)):
        return contract
    from spectrove.baselines.geo.pinning import gated_scores

    scores = contract.baseline_scores | {split: gated_scores(contract, root)}
    return contract.replace(baseline_scores=scores)


def _check_tracks(contract: BenchmarkContract, *sources: Submitted) -> None:
    for source in sources:
        if isinstance(source, str | os.PathLike):
            ranking.check_track(contract.name, source)


def _other_report(
    contract: BenchmarkContract, source: Submitted, split: str, root: Root, options: StorageOptions
) -> Report:
    if isinstance(source, str | os.PathLike) and suffix(source) == ".json":
        return Report.from_json(source, options_for(source, root, options))
    return score(compared_with(contract), source, split, root, options)


def compare(
    contract: ContractLike,
    a: Submitted,
    b: Submitted,
    split: str = "test",
    root: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    lines: recipes.LineFiles = (),
) -> Comparison:
    """Each score of `a` less that of `b`, with an interval from the same resamples of both.

    The arguments are as for `score`.
    """
    root = Root.at(root, storage_options)
    rules = prepare(contract, root, [split], lines, storage_options)
    if strict := Registry.at(None, root, storage_options).standing(rules).status == "exploratory":
        check_rules(rules, root, [split])
    _check_tracks(rules, a, b)
    first, second = (
        evaluate(rules, x, split, root, storage_options=storage_options, strict=strict)
        for x in (a, b)
    )
    return comparison.compare(rules, first, second)


def load(
    contract: ContractLike,
    split: str,
    root: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    lines: recipes.LineFiles = (),
) -> examples.Examples:
    """Just what the rules let a model see: `inputs`, `ids` and, but for test, `targets`.

    The arguments are as for `score`.
    """
    root = Root.at(root, storage_options)
    return examples.load(prepare(contract, root, [split], lines, storage_options), split, root)


def prepare(
    contract: ContractLike,
    root: Root,
    splits: Sequence[str] = (),
    lines: recipes.LineFiles = (),
    storage_options: StorageOptions = None,
    *,
    build: bool = False,
    registry: Location | None = None,
) -> BenchmarkContract:
    """Find a contract, and build the shipped datasets that some of its splits, or all, lack.

    They are built under the default root, and under any other with `build`. Other `lines` than the
    pinned give a contract of their own.
    """
    found = lookup.find_contract(contract, root, storage_options, registry=registry)
    if not found.is_pinned:
        found = as_registered(found, Registry.at(registry, root, storage_options))
    if found.is_draft:
        if found.draft_hash or not (url := lookup.file_of(contract)):
            return found
        from spectrove.baselines.geo.pinning import as_cut

        return as_cut(found, url, root)
    is_writable = build or root.is_default
    if lines:
        return _with_lines(found, root, recipes.line_files(lines), is_writable)
    if is_writable:
        build_missing(recipes.shipped_among(found.datasets(*splits)), root)
    return found


def as_registered(draft: BenchmarkContract, registry: Registry) -> BenchmarkContract:
    """A contract without pins, with those that it was registered with if it is unchanged."""
    entry = registry.get(draft.name, draft.version)
    if entry is None or entry.plan_hash() != draft.plan_hash():
        return draft
    if draft.data is None:  # Its author wrote the keys that a cut would derive.
        unpinned = entry.with_parts(draft.parts).replace(cut_format=draft.cut_format)
        if unpinned != draft or entry.datasets() != draft.datasets():
            return draft
    return entry.replace(files=draft.files)


def _with_lines(
    contract: BenchmarkContract, root: Root, lines: Sequence[Location], is_writable: bool
) -> BenchmarkContract:
    shipped = recipes.shipped_among(contract.datasets())
    if shipped == contract.datasets():
        sources = recipes.sources(shipped, lines)
    else:  # The lines may be those of a user's own datasets, so they aren't refused as unused.
        sources = [recipes.source(name, lines) for name in shipped]
    names = {old: new.description.name for old, new in zip(shipped, sources, strict=True)}
    if is_writable:
        build_missing(names.values(), root, lines)
    if all(old == new for old, new in names.items()):
        return contract
    twin = pins.pinned(derived.with_other_lines(contract, names), functools.partial(Split, root))
    if is_writable:
        lookup.keep_contract(twin, root)
    return twin
