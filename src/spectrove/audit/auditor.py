"""Running every check that a contract allows."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from spectrove.audit.constant_guess import compare_with_constant, constant_report
from spectrove.audit.findings import Audit, Finding
from spectrove.audit.label_proxies import label_proxies
from spectrove.audit.shared_data import STREAM, near_duplicates, shared_values, too_close
from spectrove.baselines.interface import UnsuitedError
from spectrove.baselines.running import fit
from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.splitters import BlockSettings
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError
from spectrove.progress import progress

# Fewer values than these agree by chance in rounded data.
_SMALLEST_FIELD = 8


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
    checks: list[Callable[[], Iterable[Finding]]] = [
        functools.partial(_overlaps, contract, splits[earlier], splits[later], later)
        for earlier, later in itertools.combinations(splits, 2)
    ]
    if contract.by_record:
        tests = [split for name, split in splits.items() if name not in ("train", "val")]
        checks += [functools.partial(label_proxies, contract, split) for split in tests]
        if not all(STREAM in split for split in splits.values()):
            skipped.append("shared seeds, as a split does not record its random streams.")
    else:
        checks += own_checks
        if contract.correlation_km is None and contract.correlation_days is None:
            skipped.append("closeness, as the contract declares no correlation scale.")
    if contract.train:
        checks.append(functools.partial(_against_a_constant, contract, context, skipped))
    else:
        skipped.append("baselines and metrics, as there is no training split.")
    findings: list[Finding] = []
    with progress(f"Auditing {contract.name}", len(checks), "check") as advance:
        for check in checks:
            findings += check()
            advance(1)
    return Audit(
        contract=contract.name,
        contract_hash=contract.content_hash(),
        findings=findings,
        skipped=skipped,
    )


def _overlaps(
    contract: BenchmarkContract, earlier: StoredDataset, later: StoredDataset, split: str
) -> Iterator[Finding]:
    yield from shared_values(earlier, later)
    compared = [
        name
        for name in (contract.features if contract.by_record else contract.targets)
        if name in earlier
        and name in later
        and earlier[name].dtype.kind == "f"
        and earlier[name].shape[1:] == later[name].shape[1:]
        and earlier[name].variable.dims[0] in ("record", "time")
    ]
    signals = [name for name in compared if math.prod(earlier[name].shape[1:]) >= _SMALLEST_FIELD]
    # Under blocks of space, states differ by which cells they hold, whatever their values.
    is_patchy = isinstance(contract.splitter, BlockSettings) and contract.splitter.spatial_block_km
    variables = signals or (compared if contract.by_record else [])
    if variables and not is_patchy:
        yield from near_duplicates(earlier, later, variables)
    scales = contract.correlation_km, contract.correlation_days
    if split in ("val", "test") and scales != (None, None):
        yield from too_close(contract, earlier, later)


def _against_a_constant(
    contract: BenchmarkContract, context: Context, skipped: list[str]
) -> Iterator[Finding]:
    try:
        constant = constant_report(contract, context)
    except InputError as error:
        skipped.append(f"baselines and metrics, as a constant can't be scored: {error}")
        return
    reports = []
    for baseline in contract.baselines:
        try:
            reports.append(fit(baseline.name, contract, context).score())
        except UnsuitedError as error:
            skipped.append(f"the baseline {baseline.name}, which can't be fitted: {error}")
    if not contract.baselines:
        skipped.append("baselines, as the contract names none.")
    yield from compare_with_constant(contract, constant, reports)
