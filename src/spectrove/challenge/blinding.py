"""Making contracts blind: by a test split from the secret seed, or by truth that is gated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from spectrove.atmosphere.amlec.layout import OUR_MODEL
from spectrove.audit.soundness import check_descriptions
from spectrove.building import recipes
from spectrove.building.builder import build_source
from spectrove.building.missing import build_missing
from spectrove.catalogs.mirroring import copy_stores, mirror
from spectrove.challenge.rules import Draw
from spectrove.challenge.seeds import Seed
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.pins import open_inputs, open_truth, pinned
from spectrove.contracts.terms import SplitDatasets
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import Description, check_name
from spectrove.errors import InputError
from spectrove.io.roots import Root


@dataclass(frozen=True)
class Origin:
    """Where an organiser's datasets come from: a root, or else the shipped recipes."""

    root: Root
    lines: Sequence[str] = ()

    def description(self, name: str) -> Description:
        """With the recipe, which a gated dataset's public store leaves out."""
        if not Context(self.root).has(name) and (recipe := recipes.shipped_name(name)):
            return recipes.source(recipe, Context.at(self.root, lines=self.lines)).description
        split = StoredDataset(self.root, name)
        gated = split.description.truth_access == "gated" and split.public.manifest.truth_digest
        return split.truth.manifest.description if gated else split.description

    def draw(self, name: str) -> Draw | None:
        """How to draw a dataset anew, if it has a gas recipe that is open and so may be shown."""
        description = self.description(name)
        if description.recipe.get("generator") == "gas" and description.truth_access == "open":
            return Draw(like=name, recipe=description.recipe)
        return None

    def place(self, name: str, public: Root) -> None:
        """Put a dataset in the public root, and its truth in the private one if that is gated."""
        if not Context(self.root).has(name):
            build_missing([name], Context.at(public, lines=self.lines))
        elif self.root.url != public.url:
            mirror(self.root, public, [name])
        split = StoredDataset(self.root if Context(self.root).has(name) else public, name)
        if split.description.truth_access == "gated" and split.public.manifest.truth_digest:
            copy_stores([split.truth], public.private)


def renamed(prefix: str, name: str) -> str:
    return check_name(f"{prefix}-{name}")


def redrawn(
    contract: BenchmarkContract, prefix: str, splits: Iterable[str], fellows: Iterable[str] = ()
) -> BenchmarkContract:
    """`contract` under a new name, with new datasets for `splits`, which are yet to be pinned.

    `fellows` are renamed with it, so its references to them follow.
    """
    names: dict[str | None, str] = {name: renamed(prefix, name) for name in fellows}
    replace, same = msgspec.structs.replace, contract.submission.same_model_as
    parts = {
        split: SplitDatasets(dataset=renamed(prefix, contract.part(split).dataset))
        for split in splits
    }
    return contract.with_parts(parts).replace(
        name=renamed(prefix, contract.name),
        aliases=(),
        metrics=tuple(
            replace(m, against=names.get(m.against, m.against)) for m in contract.metrics
        ),
        submission=replace(contract.submission, same_model_as=names.get(same, same)),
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


def draws_of(contract: BenchmarkContract, origin: Origin, prefix: str) -> dict[str, Draw]:
    """The test splits to draw, by their new names. Refuses a contract that can't be blind."""
    check_descriptions(contract, origin.description)
    names = contract.datasets(*contract.test_splits)
    found = {renamed(prefix, name): draw for name in names if (draw := origin.draw(name))}
    if len(found) == len(names):
        return found
    if contract.task == "representation":
        raise _refusal(contract, "its inputs are its targets", "Score it in the open")
    # Gated is enough for a forecast too: one whose inputs show its targets can't be cut as gated.
    for name in names:
        _check_hidden(contract, origin, name)
    for metric in contract.metrics:
        for split in contract.test_splits:
            if metric.frozen.get(split) not in (None, metric.frozen.get("val")):
                raise _refusal(
                    contract,
                    f"'frozen' of {metric.key} holds figures of the hidden {split} split",
                    f"Give {split} the figures of val there, or remove that metric",
                )
    return {}


def _check_hidden(contract: BenchmarkContract, origin: Origin, name: str) -> None:
    description = origin.description(name)
    is_ours = description.attrs.get("RTMname") == OUR_MODEL
    if is_ours or description.recipe.get("generator") == "atmosphere":
        raise _refusal(
            contract,
            f"anyone can compute the truth of {name} from its inputs, with spectrove's own model",
            "Import tables of a model that entrants can't run",
        )
    labels = description.held(truth=True)
    if labels and description.truth_access != "gated":
        remedy = "Set 'gated: true' under 'data'" if contract.data else "Import it as a test split"
        raise _refusal(contract, f"the truth of {name} is open", remedy)
    if labels and StoredDataset(origin.root, name).truth.root is origin.root:
        raise _refusal(contract, f"{origin.root} shows the truth of {name}", "Use other data")


def _refusal(contract: BenchmarkContract, why: str, remedy: str) -> InputError:
    return InputError(f"{contract.name} can't be blind: {why}. {remedy}.")


def furnish(
    contract: BenchmarkContract, draws: dict[str, Draw], seed: Seed, origin: Origin, public: Root
) -> BenchmarkContract:
    """Put a contract's datasets in the challenge's roots, and return it with all of them pinned."""
    for name in contract.datasets():
        if name in draws:
            build_source(seed.source(name, draws[name], "gated", origin.lines), public)
        else:
            origin.place(name, public)
    for split in contract.parts:
        open_inputs(contract, split, public)
        for track in (None, *contract.part(split).references):
            open_truth(contract, split, public, track)
    return pinned(contract, partial(StoredDataset, public)).replace(files={})
