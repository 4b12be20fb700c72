"""One truth and one ensemble, as records, as points and as a grid."""

import numpy as np
import pandas as pd
import xarray as xr

DAYS, LAT, LON, MEMBERS = 60, np.array([0.0, 60]), np.array([0.0, 10, 20]), 4
KINDS = ["records", "points", "dense-grid"]


def sample():
    """A truth with weights, and an ensemble whose error is shared within each cruise."""
    rng, shape = np.random.default_rng(0), (DAYS, len(LAT), len(LON))
    axes = {"time": pd.date_range("2001", periods=DAYS), "lat": LAT, "lon": LON}
    data = xr.Dataset({name: (tuple(axes), rng.uniform(1, 3, shape)) for name in "tw"}, axes)
    data["cruise"] = "time", np.arange(DAYS) % 30
    data["ship"] = "time", rng.choice(["a", "b"], DAYS).astype(object)
    noise = xr.DataArray(rng.normal(size=(*shape, MEMBERS)), dims=(*axes, "member"))
    return data, data.t + noise + xr.DataArray(rng.normal(size=30)[data.cruise], dims="time")


def in_rows(data, kind):
    if kind == "dense-grid":
        return data
    dim = "record" if kind == "records" else "obs"
    rows = data.stack({dim: ("time", "lat", "lon")}).reset_index(dim).transpose(dim, ...)
    if kind == "points":
        return rows
    ids = [f"id-{row}" for row in range(rows.sizes[dim])]
    return rows.reset_coords(drop=True).assign_coords(record_id=(dim, ids))
