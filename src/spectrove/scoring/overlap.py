"""How many of a forecast's labels can be read off the initial states of later forecasts."""

import numpy as np

from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.reader import StoredDataset
from spectrove.geo import calendars

_SECONDS = {"days": calendars.DAY, "hours": calendars.HOUR, "minutes": 60}


def labels_among_inputs(contract: BenchmarkContract, dataset: StoredDataset) -> float:
    """The share of a split's scored times whose state is also an input. It reads no truth.

    It is 0 for any task but a forecast from gridded states.
    """
    has_states = any({"init_time", "lat"} <= set(x.dims) for x in contract.features.values())
    if not has_states or not all(name in dataset for name in ("init_time", "valid_time", "time")):
        return 0.0
    given = dataset["init_time"].read()[:, None]
    if "history" in dataset:
        history, units = dataset["history"].read(), dataset["history"].variable.units
        if units == "months":
            calendar = dataset["init_time"].variable.attrs["calendar"]
            given = calendars.month_starts(calendars.months(given, calendar) + history, calendar)
        else:
            given = given + history * _SECONDS.get(units, 1)
    scored = np.intersect1d(dataset["time"].read(), dataset["valid_time"].read())
    return float(np.isin(scored, given).mean()) if len(scored) else 0.0
