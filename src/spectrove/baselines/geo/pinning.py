"""From a draft to a pinned contract: datasets, their digests, and the baselines' scores."""

from functools import partial

import msgspec

from spectrove import documents
from spectrove.baselines.running import fit
from spectrove.building.builder import build_source
from spectrove.building.missing import is_built
from spectrove.building.together import built_together
from spectrove.errors import InputError, MissingError
from spectrove.formats.source_hash import file_hash
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.pins import gated_datasets, open_truth, pinned
from spectrove.store.reader import Split
from spectrove.store.root import Location, Root, public_url
from spectrove.tasks.contract_file import resolved
from spectrove.tasks.cutting import Cutter

Scores = dict[str, dict[str, float]]
"""By baseline, its `Report.figures()`."""


class StaleError(InputError):
    """A pinned contract's files no longer give its datasets."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"{self.cause} Restore what was pinned, or pin the new data with `spectrove contract "
            "check`, after raising the version if the contract is registered."
        )


def with_datasets(contract: BenchmarkContract, url: Location, root: Root) -> BenchmarkContract:
    """The contract from the file at `url`, pinned, with its datasets in `root`.

    The file is left as it is. A contract that is pinned already keeps its pins, or raises
    `StaleError`.
    """
    if contract.is_pinned:
        if contract.files:
            _cut_as_pinned(contract, resolved(contract.files, url), root)
        return contract
    named, cuts = Cutter(contract, resolved(contract.files, url)).cut()
    for cut in cuts:
        build_source(cut, root)
    named = named.replace(draft_hash=named.plan_hash())
    return with_baseline_scores(pinned(named, partial(Split, root)), root)


def as_cut(draft: BenchmarkContract, url: Location, root: Root) -> BenchmarkContract:
    """A draft with its pins if its datasets are in `root` already, as after `spectrove run`."""
    cutter = Cutter(draft, resolved(draft.files, url))
    return with_datasets(draft, url, root) if is_built(f"{cutter.prefix}-test", root) else draft


def _cut_as_pinned(contract: BenchmarkContract, urls: dict[str, str], root: Root) -> None:
    missing = {name for name in contract.datasets() if not is_built(name, root)}
    try:
        cutter = Cutter(contract, urls)
    except MissingError:
        if missing:
            raise
        return
    if not contract.part("test").dataset.startswith(cutter.prefix):
        raise StaleError(
            f"{_changed(contract, urls, root)} changed after {contract.name} was pinned."
        )
    if not missing:
        return
    cuts = [cut for cut in cutter.cut()[1] if cut.description.name in missing]
    # Other values must not stay under the pinned names, where they would be in the way.
    with built_together(cuts, (), root, replace=False):
        if len(cuts) < len(missing) or pinned(contract, partial(Split, root)) != contract:
            raise StaleError(
                f"This release reads {', '.join(map(public_url, urls.values()))} as other values "
                f"than {contract.name} pins."
            )


def _changed(contract: BenchmarkContract, urls: dict[str, str], root: Root) -> str:
    """The files that differ from those of the pinned datasets, as far as the root can tell."""
    train = contract.part("train").dataset
    hashes = Split(root, train).description.recipe.get("files") if is_built(train, root) else None
    changed = [
        url for part, url in urls.items() if not hashes or file_hash(url) != hashes.get(part)
    ]
    return (" and " if hashes else " or ").join(map(public_url, changed)) or "The list of files"


def with_baseline_scores(contract: BenchmarkContract, root: Root) -> BenchmarkContract:
    """`contract` with the scores of its baselines, against which reports give skill.

    Those on gated labels go to the private root, since a baseline's bias, for one, gives away the
    labels' mean.
    """
    scores = _scores(
        contract, root, [split for split in ("val", "test") if split in contract.parts]
    )
    hidden = scores.pop("test") if scores and gated_datasets(contract, "test", root) else None
    contract = contract.replace(baseline_scores=scores)
    if hidden and not root.private.exists(_private_key(contract)):
        root.private.write(_private_key(contract), msgspec.json.encode(hidden))
    return contract


def gated_scores(contract: BenchmarkContract, root: Root) -> Scores:
    """The baselines' scores on a gated test split: the private root's, or else computed anew."""
    key = _private_key(contract)
    if root.has_private and (content := root.private.read_if_present(key)):
        return documents.convert(documents.parse(content, key), Scores, f"{root.private}/{key}")
    open_truth(contract, "test", root)  # Refuses whoever has no labels before anything is fitted.
    return _scores(contract, root, ["test"]).get("test", {})


def _scores(contract: BenchmarkContract, root: Root, splits: list[str]) -> dict[str, Scores]:
    contract = contract.replace(baseline_scores={})
    # The scorer refuses empty cells, so a baseline that may leave some sets no mark for skill.
    whole = [stated.name for stated in contract.baselines if stated.settings.get("gaps") != "nan"]
    fitted = {name: fit(name, contract, root) for name in whole}
    return {
        split: {name: model.score(split).figures() for name, model in fitted.items()}
        for split in splits
        if fitted
    }


def _private_key(contract: BenchmarkContract) -> str:
    return f"baseline-scores/{contract.content_hash()}.json"
