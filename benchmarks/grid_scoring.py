"""Scoring a 4 GB gridded forecast by lead, beside `scores` and `xskillscore` on dask.

    python -m benchmarks.grid_scoring [GIGABYTES]

All read the same netCDF forecast. The peers give the scores alone; spectrove also checks the
truth against its hashes, hashes the forecast and gives intervals.
"""

import functools
import json
import math
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import dask.array
import numpy as np
import xarray as xr

from benchmarks.harness import SPECTROVE, Row, measure, peer_python, report, scratch

LEADS = 10
DRAFT = """
name: globe
version: 1.0.0
task: forecast
variant: {variant}
files: {{target: truth.nc}}
data: {{variable: t, leads: {leads}}}
splitter: {{method: causal, train_end: 2000-01-{train_end}, val_end: 2000-01-{train_end}}}
correlation_days: 0
metrics: [{metric}]
"""
PEER = """
import json, sys
import numpy as np, xarray as xr
library, metric, first = sys.argv[1:]
forecast = xr.open_dataset("forecast.nc", chunks={"init_time": 2}, decode_timedelta=True).t
valid = forecast.init_time + forecast.lead_time
truth = xr.open_dataset("truth.nc").t.load()
truth = truth.where(truth.time >= np.datetime64(first)).reindex(time=np.unique(valid))
truth = truth.chunk(time=20).sel(time=valid).drop_vars("time").chunk(init_time=2)
weights, over = np.cos(np.radians(forecast.lat)), ["init_time", "lat", "lon"]
if library == "scores":
    import scores
    if metric == "rmse":
        result = scores.continuous.rmse(forecast, truth, reduce_dims=over, weights=weights)
    else:
        result = scores.probability.crps_for_ensemble(
            forecast, truth, "member", reduce_dims=over, weights=weights
        )
else:
    import xskillscore
    if metric == "rmse":
        by_cell = xskillscore.mse(forecast, truth, dim=["lon"])
        result = np.sqrt(by_cell.weighted(weights).mean(["init_time", "lat"]))
    else:
        result = xskillscore.crps_ensemble(truth, forecast, dim=over, weights=weights)
print(json.dumps(result.values.tolist()))
"""


@dataclass(frozen=True)
class Job:
    metric: str
    degrees: float
    members: int


def write(job: Job, gigabytes: float, folder: Path) -> None:
    """A truth, a contract cut from it, and a forecast for that contract's test split."""
    lat, lon = np.arange(-90, 90.01, job.degrees), np.arange(0, 360, job.degrees)
    starts = math.ceil(gigabytes * 1e9 / (4 * len(lat) * len(lon) * LEADS * max(job.members, 1)))
    time = np.datetime64("2000-01-01", "ns") + np.arange(2 * LEADS + starts).astype("m8[D]")

    def noise(**coordinates: np.ndarray) -> xr.Dataset:
        shape = [len(each) for each in coordinates.values()]
        values = dask.array.random.default_rng(len(shape)).random(
            shape, np.float32, chunks=(1, *shape[1:])
        )
        return xr.Dataset(
            {"t": (list(coordinates), 270 + 20 * values, {"units": "K"})}, coordinates
        )

    noise(time=time, lat=lat, lon=lon).to_netcdf(folder / "truth.nc", engine="h5netcdf")
    leads = np.arange(1, LEADS + 1)
    noise(
        init_time=time[LEADS:-1],
        lead_time=leads.astype("m8[D]").astype("m8[ns]"),
        **({"member": np.arange(job.members)} if job.members else {}),
        lat=lat,
        lon=lon,
    ).to_netcdf(folder / "forecast.nc", engine="h5netcdf")
    (folder / "globe.yaml").write_text(
        DRAFT.format(
            variant="probabilistic" if job.members else "deterministic",
            leads=leads.tolist(),
            train_end=2 * LEADS,
            metric=job.metric,
        )
    )
    measure([SPECTROVE, "contract", "check", "globe.yaml"], cwd=folder)


def rows(job: Job, gigabytes: float) -> list[Row]:
    folder = scratch("grid-scoring")
    write(job, gigabytes, folder)
    run = functools.partial(measure, cwd=folder)
    ours = run([SPECTROVE, "score", "globe.yaml", "forecast.nc", "--json"], repeats=3)
    by_lead = json.loads(ours.output)["breakdowns"]["lead_time"].values()
    python = peer_python(
        "grid-scores", "scores", "xskillscore", "numba", "dask", "h5netcdf", "h5py"
    )
    size = (folder / "forecast.nc").stat().st_size / 1e9
    name = f"{job.metric} of {size:.1f} GB" + f", {job.members} members" * bool(job.members)
    found = []
    for peer in ("scores", "xskillscore"):
        theirs = run([python, "-c", PEER, peer, job.metric, "2000-01-21"])
        expected = json.loads(theirs.output)
        np.testing.assert_allclose([x["scores"][job.metric] for x in by_lead], expected, rtol=1e-5)
        found += [
            Row(name, ours.seconds, "s", peer, theirs.seconds, "2×, goal 4×"),
            Row("  CPU time", ours.cpu_seconds, "s", peer, theirs.cpu_seconds),
            Row("  peak memory", ours.megabytes, "MB", peer, theirs.megabytes, "600 MB"),
        ]
    shutil.rmtree(folder)
    return found


if __name__ == "__main__":
    size = float(sys.argv[1]) if sys.argv[1:] else 4
    jobs = Job("rmse", 0.5, 0), Job("crps", 1, 10)
    report("Scoring a gridded forecast", [row for job in jobs for row in rows(job, size)])
