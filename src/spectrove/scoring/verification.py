"""Finding where a stored report differs from the one that its predictions give."""

import math
from collections.abc import Iterator

from spectrove.scoring.report import Report

# Sums differ in their last bits between CPUs, and float32 arithmetic in its last but one.
_TOLERANCE = 1e-6
_DECLARED = {"model", "model_hash", "runtime_s", "command", "spectrove_version", "notes"}
_STANDING = {"status", "registered"}


def discrepancies(claimed: Report, recomputed: Report) -> list[str]:
    """Where a report says something else than its predictions give."""
    first, second = (
        {key: value for key, value in report.to_dict().items() if key not in _DECLARED | _STANDING}
        for report in (claimed, recomputed)
    )
    found = differences(first, second, tolerance=_TOLERANCE)
    if claimed.status == "pre-registered" != recomputed.status:
        found = iter([("status", claimed.status, recomputed.status), *found])
    # Two registries that each entered the contract can agree on the day, and not on the second.
    elif claimed.registered and claimed.registered[:10] != (recomputed.registered or "")[:10]:
        found = iter([("registered", claimed.registered, recomputed.registered), *found])
    return [f"{key} is reported as {a!s:.80}, and is {b!s:.80}" for key, a, b in found]


def differences(
    a: object, b: object, path: str = "", tolerance: float = 0
) -> Iterator[tuple[str, object, object]]:
    """The key, and both values, of each leaf at which two JSON documents differ."""
    if isinstance(a, dict) and isinstance(b, dict):
        for key in {**a, **b}:
            yield from differences(a.get(key), b.get(key), f"{path}.{key}".lstrip("."), tolerance)
    elif isinstance(a, list | tuple) and isinstance(b, list | tuple) and len(a) == len(b):
        for index, pair in enumerate(zip(a, b, strict=True)):
            yield from differences(*pair, f"{path}[{index}]", tolerance)
    elif isinstance(a, int | float) and isinstance(b, int | float):
        if not math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance**2):
            yield path, a, b
    elif a != b:
        yield path, a, b
