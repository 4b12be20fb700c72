"""Making contracts blind: by a test split from the secret seed, or by truth that is gated.

`origin` is where the organiser's datasets come from: its root, or else the shipped recipes.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from spectrove.audit.split_checks import check_descriptions
from spectrove.building import recipes
from spectrove.building.builder import build_source
from spectrove.building.generator import generator_named, generator_of
from spectrove.building.recipes import build_missing
from spectrove.catalogs.mirroring import copy_stores, mirror
from spectrove.challenge.rules import SecretSeed, SecretSplit
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.pins import open_inputs, open_truth, pinned
from spectrove.contracts.terms import SplitDatasets
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import Access, Description, Source, check_name
from spectrove.errors import InputError, PluginError
from spectrove.io.roots import Root


def full_description(name: str, origin: Context) -> Description:
    """A dataset's description with the recipe, which a gated dataset's public store leaves out."""
    if not origin.has(name) and (recipe := recipes.shipped_name(name)):
        return recipes.source(recipe, origin).description
    dataset = origin.dataset(name)
    return dataset.truth.manifest.description if _has_gated_truth(dataset) else dataset.description


def _has_gated_truth(dataset: StoredDataset) -> bool:
    return dataset.description.is_gated and bool(dataset.public.manifest.truth_digest)


def can_reseed(description: Description) -> bool:
    """Whether its generator can draw it again. Raises `PluginError` if that is not installed."""
    name = description.recipe.get("generator")
    return bool(name) and generator_named(str(name)).can_reseed(description)


def reseeded(
    recipe: Mapping[str, Any], seed: SecretSeed, name: str, access: Access, origin: Context
) -> Source:
    """The dataset `name`, drawn from the secret seed by the recipe of another."""
    generator, number = str(recipe.get("generator")), int.from_bytes(seed.key(f"dataset {name}"))
    source = generator_named(generator).reseed(recipe, number, name, access, origin)
    made = source.description
    public = repr(msgspec.structs.replace(made, recipe={}))
    if (made.name, made.truth_access) != (name, access) or str(number) in public:
        raise PluginError(
            f"The generator {generator!r} would give hidden labels away. Its `reseed` must set the "
            "name and the truth_access that it is given, and keep the seed in the recipe alone."
        )
    return source


def publish_dataset(name: str, origin: Context, public: Root) -> None:
    """Put a dataset in the public root, and its truth in the private one if that is gated."""
    if not origin.has(name):
        origin = replace(origin, root=public)
        build_missing([name], origin)
    elif origin.root.url != public.url:
        mirror(origin.root, public, [name])
    if _has_gated_truth(dataset := origin.dataset(name)):
        copy_stores([dataset.truth], public.private)


def draws(datasets: Iterable[Description], prefix: str) -> dict[str, SecretSplit]:
    """The splits to draw in place of these datasets, by their new names."""
    return {f"{prefix}-{d.name}": SecretSplit(like=d.name, recipe=d.recipe) for d in datasets}


def with_new_splits(
    contract: BenchmarkContract, prefix: str, splits: Iterable[str], others: Iterable[str]
) -> BenchmarkContract:
    """`contract` under a new name, with new datasets for `splits`, which are yet to be pinned.

    `others` are the contracts that are renamed with it, so its references to them follow.
    """
    names: dict[str | None, str] = {name: f"{prefix}-{name}" for name in others}
    changed, same = msgspec.structs.replace, contract.submission.same_model_as
    datasets = {split: check_name(f"{prefix}-{contract.part(split).dataset}") for split in splits}
    parts = {split: SplitDatasets(dataset=name) for split, name in datasets.items()}
    metrics = (changed(m, against=names.get(m.against, m.against)) for m in contract.metrics)
    return contract.with_parts(parts).replace(
        name=check_name(f"{prefix}-{contract.name}"),
        aliases=(),
        metrics=tuple(metrics),
        submission=changed(contract.submission, same_model_as=names.get(same, same)),
    )


def without_test_scores(contract: BenchmarkContract) -> BenchmarkContract:
    """`contract`, or a new version of it if it holds its baselines' scores on a blind split."""
    blind = contract.test_splits
    scores = {split: s for split, s in contract.baseline_scores.items() if split not in blind}
    if scores == contract.baseline_scores:
        return contract
    version = contract.version + (".blind" if "+" in contract.version else "+blind")
    made = contract.replace(baseline_scores=scores, version=version)
    return made.replace(draft_hash=made.plan_hash()) if made.data else made


def secret_splits(
    contract: BenchmarkContract, origin: Context, prefix: str
) -> dict[str, SecretSplit]:
    """Any test splits to draw, by their new names. Refuses a contract that can't be blind."""

    def refusal(why: str, remedy: str) -> InputError:
        return InputError(f"{contract.name} can't be blind: {why}. {remedy}.")

    check_descriptions(contract, lambda name: full_description(name, origin))
    tests = [full_description(name, origin) for name in contract.datasets(*contract.test_splits)]
    # Only an open recipe may be shown in the rules.
    drawable = [can_reseed(test) and test.truth_access == "open" for test in tests]
    for test in tests:
        if (generator := generator_of(test)) and generator.reveals_labels(test):
            raise refusal(
                f"anyone can compute the truth of {test.name} from its inputs, with its generator",
                "Import data from a model that entrants can't run",
            )
    if any(carrier.kind == "latent" for carrier in contract.outputs):  # It encodes its inputs.
        raise refusal("its inputs are its targets", "Score it in the open")
    if all(drawable):
        return draws(tests, prefix)
    gate = "It can't be drawn again. Store it with gated=True, or import it as a test split"
    gate = "Set 'gated: true' under 'data'" if contract.data else gate
    # Gated is enough for a forecast too: one whose inputs show its targets can't be cut as gated.
    for test in (test for test in tests if test.held(truth=True)):
        if test.truth_access != "gated":
            raise refusal(f"the truth of {test.name} is open", gate)
        if origin.dataset(test.name).truth.root is origin.root:
            raise refusal(f"{origin.root} shows the truth of {test.name}", "Use other data")
    for metric in contract.metrics:
        for split in contract.test_splits:
            if metric.frozen.get(split) not in (None, metric.frozen.get("val")):
                raise refusal(
                    f"'frozen' of {metric.key} holds figures of the hidden {split} split",
                    f"Give {split} the figures of val there, or remove that metric",
                )
    return {}


def publish(
    contract: BenchmarkContract,
    secret: Mapping[str, SecretSplit],
    seed: SecretSeed,
    origin: Context,
    context: Context,
) -> BenchmarkContract:
    """Put a contract's datasets in the challenge's roots, and return it with all of them pinned."""
    for name in contract.datasets():
        if name in secret:
            access: Access = "gated" if name in contract.datasets(*contract.test_splits) else "open"
            build_source(reseeded(secret[name].recipe, seed, name, access, origin), context.root)
        else:
            publish_dataset(name, origin, context.root)
    for split in contract.parts:
        open_inputs(contract, split, context)
        for track in (None, *contract.part(split).references):
            open_truth(contract, split, context, track)
    return pinned(contract, context.dataset).replace(files={})
