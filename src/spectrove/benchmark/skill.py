"""The scores of a contract's baselines, against which reports give skill."""

import msgspec

from spectrove import documents
from spectrove.baselines.running import fit
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.pins import gated_datasets, open_truth
from spectrove.datasets.context import Context
from spectrove.scoring.report import BaselineScores


def with_baseline_scores(contract: BenchmarkContract, context: Context) -> BenchmarkContract:
    """Run a contract's baselines, and return it with their scores frozen in it.

    Scores on gated labels go to the private root instead, since a baseline's bias, for one, gives
    away the labels' mean.
    """
    scores = _run(
        contract, context, [split for split in ("val", "test") if split in contract.parts]
    )
    hidden = scores.pop("test") if scores and gated_datasets(contract, "test", context) else None
    contract = contract.replace(baseline_scores=scores)
    if hidden and not context.root.private.exists(_private_key(contract)):
        context.root.private.write(_private_key(contract), msgspec.json.encode(hidden))
    return contract


def gated_scores(
    contract: BenchmarkContract, split: str, context: Context
) -> BaselineScores | None:
    """The baselines' scores on a split, if the contract leaves them out because it is gated."""
    is_cut = contract.data or contract.chain
    if not is_cut or split != "test" or split in contract.baseline_scores:
        return None
    if not (contract.baselines and gated_datasets(contract, split, context)):
        return None
    root, key = context.root, _private_key(contract)
    if root.has_private and (content := root.private.read_if_present(key)):
        origin = f"{root.private}/{key}"
        return documents.convert(documents.parse(content, origin), BaselineScores, origin)
    open_truth(contract, split, context)  # Refuses whoever has no labels before any fitting.
    return _run(contract, context, [split]).get(split)


def _run(
    contract: BenchmarkContract, context: Context, splits: list[str]
) -> dict[str, BaselineScores]:
    contract = contract.replace(baseline_scores={})
    # The scorer refuses empty cells, so a baseline that may leave some sets no mark for skill.
    whole = [stated.name for stated in contract.baselines if stated.settings.get("gaps") != "nan"]
    fitted = {name: fit(name, contract, context) for name in whole}
    return {
        split: {name: model.score(split).figures() for name, model in fitted.items()}
        for split in splits
        if fitted
    }


def _private_key(contract: BenchmarkContract) -> str:
    return f"baseline-scores/{contract.content_hash()}.json"
