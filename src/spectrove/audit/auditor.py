"""Running every check that a contract allows."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from spectrove.audit.constant_guess import compare_with_constant
from spectrove.audit.findings import Audit, Finding
from spectrove.audit.label_proxies import label_proxies
from spectrove.audit.shared_data import STREAM, overlaps
from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.progress import progress


def audit(
    contract: BenchmarkContract,
    context: Context,
    own_checks: Sequence[Callable[[], Iterable[Finding]]] = (),
) -> Audit:
    """Check a contract's data, metrics and baselines. It needs the truth of every split.

    `own_checks` are those of the contract's task.
    """
    skipped: list[str] = []
    splits = {
        name: pins.open_truth(contract, name, context, contract.track) for name in contract.parts
    }
    checks: list[Iterable[Finding]] = [  # They are generators, which run only below.
        overlaps(contract, splits[earlier], splits[later], later)
        for earlier, later in itertools.combinations(splits, 2)
    ]
    if contract.by_record:
        checks += [label_proxies(contract, splits[name]) for name in contract.test_splits]
        if not all(STREAM in split for split in splits.values()):
            skipped.append("shared seeds, as a split does not record its random streams.")
    else:
        checks.append(finding for check in own_checks for finding in check())
        if contract.correlation_km is None and contract.correlation_days is None:
            skipped.append("closeness, as the contract declares no correlation scale.")
    if contract.train:
        checks.append(compare_with_constant(contract, context, skipped))
    else:
        skipped.append("baselines and metrics, as there is no training split.")
    findings: list[Finding] = []
    with progress(f"Auditing {contract.name}", len(checks), "check") as advance:
        for check in checks:
            findings += check
            advance(1)
    return Audit(contract.name, contract.content_hash(), findings, skipped)
