"""`pls` beside scikit-learn's `PLSRegression`, from the stored datasets to test predictions."""

import sys

import numpy as np
import xarray as xr

import spectrove
from benchmarks.harness import Row, measure, report, scratch

COMPONENTS = 20

OURS = """
import sys, spectrove
from spectrove.baselines.pls import PartialLeastSquares
contract, root, components = sys.argv[1:]
method = PartialLeastSquares(components=int(components) or None)
print(spectrove.Benchmark(contract, root).run(method).popitem()[1].value)
"""
# To choose the count, it fits once with 50 components and tries each leading part of them on val.
# That is many times quicker than GridSearchCV.
SCIKIT_LEARN = """
import sys, numpy as np, spectrove
from sklearn.cross_decomposition import PLSRegression
contract, root, components = sys.argv[1:]
bench = spectrove.Benchmark(contract, root)
(signal,), (target,) = bench.contract.features, bench.contract.targets
train, val, test = (bench.load(split) for split in ("train", "val", "test"))
x, y = train[signal].astype(float), train[target]
def by_count(model, split, scale):
    steps = model.transform(split[signal].astype(float)) * model.y_loadings_ * scale
    return y.mean() + steps.cumsum(1)
if int(components):
    predicted = PLSRegression(int(components)).fit(x, y).predict(test[signal].astype(float))
else:
    count = min(50, len(x) - 1)
    fits = [(PLSRegression(count).fit(x, y), y.std(ddof=1))]
    fits += [(PLSRegression(count, scale=False).fit(x, y), 1)]
    tried = [np.hstack([by_count(m, split, s) for m, s in fits]) for split in (val, test)]
    predicted = tried[1][:, ((tried[0].T - val[target]) ** 2).sum(1).argmin()]
print(bench.score(predicted).value)
"""


def mixtures(name: str, records: int, channels: int, root: str) -> str:
    """A benchmark of noisy spectra of eight overlapping bands, of which one's amount is asked."""
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, channels)
    bands = np.exp(-(((axis - rng.uniform(0.2, 0.8, (8, 1))) / 0.05) ** 2))
    sizes = {"train": records, "val": records // 4, "test": records // 4}
    for role, count in sizes.items():
        amounts = rng.uniform(0, 1, (count, len(bands)))
        spectra = (amounts @ bands + rng.normal(0, 0.05, (count, channels))).astype("f4")
        part = xr.Dataset({"x": (("record", "channel"), spectra), "y": ("record", amounts[:, 0])})
        spectrove.save(part, f"{name}-{role}", role=role, inputs=["x"], labels=["y"], root=root)
    splits = {role: f"{name}-{role}" for role in sizes}
    spectrove.Benchmark.from_datasets(name, **splits, metrics=["mae"], root=root)
    return name


def main() -> None:
    root, rows = str(scratch("regression")), []
    spectrove.Benchmark("ch4-t1-v1", root).build()
    contracts = {
        "T1, 5,000 × 2,000": "ch4-t1-v1",
        "50,000 × 500": mixtures("tall", 50_000, 500, root),
        "400 × 20,000": mixtures("wide", 400, 20_000, root),
    }
    for title, contract in contracts.items():
        for job, components in ((f"{COMPONENTS} components", COMPONENTS), ("chosen on val", 0)):
            ours, theirs = (
                measure([sys.executable, "-c", script, contract, root, components])
                for script in (OURS, SCIKIT_LEARN)
            )
            np.testing.assert_allclose(float(ours.output), float(theirs.output), rtol=1e-5)
            rows.append(Row(f"{title}, {job}", ours.seconds, "s", "scikit-learn", theirs.seconds))
        rows.append(Row("its peak memory", ours.megabytes, "MB", "scikit-learn", theirs.megabytes))
    report("Partial least squares", rows)


if __name__ == "__main__":
    main()
