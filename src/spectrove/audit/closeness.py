"""Data of one split within the declared correlation scales of a later split's."""

import math
from collections.abc import Iterator

import xarray as xr

from spectrove.audit.findings import Finding
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.lazy import as_dataset
from spectrove.datasets.reader import StoredDataset
from spectrove.geo.geography import KM_PER_DEGREE
from spectrove.splits import measure_separation

_MOST_VALUES = 5_000_000


def too_close(
    contract: BenchmarkContract, earlier: StoredDataset, later: StoredDataset
) -> Iterator[Finding]:
    targets = [name for name in contract.targets if name in earlier and name in later]
    if not targets:
        return
    km, days = (
        math.inf if scale is None else scale
        for scale in (contract.correlation_km, contract.correlation_days)
    )
    # A cell's mean lies at its centre, which may be nearer to another split than its points are.
    cell_degrees = contract.data.resolution if contract.data else None
    slack_km = math.sqrt(2) * KM_PER_DEGREE * (cell_degrees or 0)
    known, hidden = (_thinned(as_dataset(each, targets)[targets]) for each in (earlier, later))
    found = measure_separation(known, hidden, max(km - slack_km, 0), days)
    if found.leaking:
        scales = [f"{km:g} km"] * (km < math.inf) + [f"{days:g} days"] * (days < math.inf)
        message = (
            f"{found.leaking:.1%} of the values of {later.name} have one of {earlier.name} within "
            f"{' and '.join(scales)}, the declared correlation scale."
        )
        yield Finding(
            "too-close", found.leaking, f"share of {later.description.role} values", message
        )


def _thinned(data: xr.Dataset) -> xr.Dataset:
    """A large grid with only every nth row and column, which can hide a leak but not invent one."""
    values = max(each.size for each in data.data_vars.values())
    step = math.ceil(math.sqrt(values / _MOST_VALUES))
    return data.isel(dict.fromkeys(("lat", "lon"), slice(None, None, step)), missing_dims="ignore")
