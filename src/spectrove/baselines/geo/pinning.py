"""From a draft to a pinned contract: datasets, their digests, and the baselines' scores."""

import sys
from functools import partial

from spectrove.baselines.running import fit
from spectrove.building.missing import is_built
from spectrove.errors import MissingError
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.pins import pinned
from spectrove.store.reader import Split
from spectrove.store.root import Location, Root, public_url


def prepare(url: Location, root: Root) -> BenchmarkContract:
    """The contract in a file, with its datasets cut into `root` and pinned in that file.

    A pinned contract is left as it is while its files are unchanged, or out of reach.
    """
    contract = BenchmarkContract.from_yaml(url)
    if contract.data is None or not (contract.files or contract.is_draft):
        return contract
    from spectrove.building.builder import build_source
    from spectrove.tasks.contract_file import resolved, write_pins
    from spectrove.tasks.cutting import Cutter

    is_ready = contract.is_pinned and all(is_built(name, root) for name in contract.datasets())
    try:
        cutter = Cutter(contract, resolved(contract.files, url))
    except MissingError:
        if is_ready:
            return contract
        raise
    if is_ready and contract.part("test").dataset.startswith(cutter.prefix):
        return contract
    named, cuts = cutter.cut()
    for cut in cuts:
        build_source(cut, root)
    # Scores may differ in a last digit between machines, so they are kept where they still hold.
    if (
        fresh := pinned(named.replace(draft_hash=named.plan_hash()), partial(Split, root))
    ) == contract:
        return contract
    fresh = with_baseline_scores(fresh, root)
    write_pins(url, fresh)
    print(f"Pinned {public_url(url)} as {fresh.content_hash()[:12]}.", file=sys.stderr)
    return fresh


def with_baseline_scores(contract: BenchmarkContract, root: Root) -> BenchmarkContract:
    """`contract` with the scores of its baselines, against which reports give skill."""
    contract = contract.replace(baseline_scores={})
    # The scorer refuses empty cells, so a baseline that may leave some sets no mark for skill.
    whole = [each.name for each in contract.baselines if each.settings.get("gaps") != "nan"]
    fitted = {name: fit(name, contract, root) for name in whole}
    scores = {
        split: {name: each.score(split).figures() for name, each in fitted.items()}
        for split in ("val", "test")
        if fitted and split in contract.parts
    }
    return contract.replace(baseline_scores=scores)
