"""A million points in five folds of blocks: ours with a buffer, verde's without one."""

import sys

from benchmarks.harness import Row, measure, peer_python, report

BLOCK_DEGREES = 10
BLOCK_KM = 1112
CORRELATION_KM = 500

# Each side prints its median time for all five folds, after a small run that loads its code.
_TIMING = """
import time, numpy as np
random, count = np.random.default_rng(0), {count}
lat = np.degrees(np.arcsin(random.uniform(*np.sin(np.radians({lat})), count)))
lon = random.uniform(*{lon}, count)
seconds = random.integers(0, 3650 * 86400, count)
{prepare}
times = []
for rows in [10_000] + [count] * {repeats}:
    start = time.perf_counter()
    sizes = [len(train) for train, test in folds(rows)]
    times.append(time.perf_counter() - start)
assert len(sizes) == 5
print(np.median(times[1:]))
"""
_OURS = """
import pandas as pd
from spectrove.splits import SpatioTemporalBlockSplit
points = pd.DataFrame(dict(lat=lat, lon=lon, time=seconds.astype("datetime64[s]")))
splitter = SpatioTemporalBlockSplit({km}, {days}, correlation_km={scale}, correlation_days=30)
folds = lambda rows: splitter.split(points[:rows])
"""
_VERDE = f"""
from verde import BlockKFold
points = np.column_stack([lon, lat])
splitter = BlockKFold(spacing={BLOCK_DEGREES}, n_splits=5, shuffle=True, random_state=0)
folds = lambda rows: splitter.split(points[:rows])
"""
_GLOBE, _PACIFIC = ((-90, 90), (-180, 180)), ((-15, 15), (150, 290))


def _seconds(python, prepare, box, count):
    repeats = 3 if count <= 1_000_000 else 1
    code = _TIMING.format(count=count, lat=box[0], lon=box[1], prepare=prepare, repeats=repeats)
    return float(measure([python, "-c", code]).output)


def main():
    verde, rows = peer_python("verde", "verde==1.9.0"), []
    for job, box, days, count in [
        ("1M points, globe", _GLOBE, None, 1_000_000),
        ("1M points, tropical Pacific", _PACIFIC, None, 1_000_000),
        ("1M points, globe, blocks of time too", _GLOBE, 365, 1_000_000),
        ("10M points, globe", _GLOBE, None, 10_000_000),
    ]:
        prepare = _OURS.format(km=BLOCK_KM, days=days, scale=CORRELATION_KM)
        ours = _seconds(sys.executable, prepare, box, count)
        theirs = _seconds(verde, _VERDE, box, count)
        rows.append(Row(job, ours, "s", "verde, no buffer", theirs, "0.5× or more"))
    report(f"Five folds of {BLOCK_DEGREES}° blocks, with a buffer of {CORRELATION_KM} km", rows)


if __name__ == "__main__":
    main()
