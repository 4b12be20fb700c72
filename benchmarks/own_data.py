"""`save` beside xarray's `to_zarr`, and `simulate` beside a plain loop.

python -m benchmarks.own_data [--scale 0.1]
"""

import argparse
import sys

from benchmarks.harness import Row, Run, measure, report, scratch

SCANS = """
import sys, dask.array as da, numpy as np, xarray as xr
records, rows, folder = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
scans = da.random.default_rng(0).random((records, 2000), np.float32, chunks=(rows, -1))
data = xr.Dataset({"scan": (("record", "nm"), scans), "ppm": ("record", np.arange(records) / 7)})
"""
SAVE = (
    SCANS + 'import spectrove; spectrove.save(data, "a", inputs="scan", labels="ppm", root=folder)'
)
TO_ZARR = SCANS + "data.to_zarr(folder + '/a.zarr')"

# The function works for 1 ms of its own thread's time, and holds the GIL meanwhile.
FUNCTION = """
import sys, time, numpy as np
records, folder, axis = int(sys.argv[1]), sys.argv[2], np.linspace(0, 1, 200)
def line(height, width, rng):
    end = time.thread_time() + 0.001
    spectrum = height * np.exp(-axis / width) + rng.normal(0, 0.01, 200)
    while time.thread_time() < end:
        sum(range(200))
    return {"spectrum": spectrum}
"""
SIMULATE = f"""{FUNCTION}
import spectrove
spectrove.simulate(line, dict(height=(1, 2), width=(1, 2)), name="a", records=records, root=folder)
"""
LOOP = f"""{FUNCTION}
rng = np.random.default_rng(0)
results = [line(*rng.uniform(1, 2, 2), rng) for _ in range(records)]
"""


def _run(program: str, *sizes: int) -> Run:
    return measure([sys.executable, "-c", program, *sizes, scratch("own-data")])


def saving(records: int, chunk_rows: int) -> list[Row]:
    ours, theirs = (_run(program, records, chunk_rows) for program in (SAVE, TO_ZARR))
    job = f"save {records * 8e-6:.2g} GB from dask, in chunks of {chunk_rows * 8e-3:.0f} MB"
    return [
        Row(job, ours.seconds, "s", "to_zarr", theirs.seconds),
        Row("  CPU time", ours.cpu_seconds, "s", "to_zarr", theirs.cpu_seconds),
        Row("  peak memory", ours.megabytes, "MB", "to_zarr", theirs.megabytes, "500 MB"),
    ]


def simulating(records: int) -> list[Row]:
    ours, theirs = (_run(program, records) for program in (SIMULATE, LOOP))
    job, loop = f"simulate {records:,} calls of 1 ms", "a loop that stores nothing"
    return [
        Row(job, ours.seconds, "s", loop, theirs.seconds),
        Row("  added time", 100 * (ours.seconds / theirs.seconds - 1), "%", target="10%"),
        Row("  added CPU time", 100 * (ours.cpu_seconds / theirs.cpu_seconds - 1), "%"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time save and simulate.")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every record count")
    scale = parser.parse_args().scale
    rows = [row for chunk in (2_000, 16_000) for row in saving(round(250_000 * scale), chunk)]
    rows += simulating(round(20_000 * scale))
    scratch("own-data")
    report("Your own data", rows)


if __name__ == "__main__":
    main()
