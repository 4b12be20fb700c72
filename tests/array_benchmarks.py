"""Benchmarks made of arrays, as a user's own are."""

import numpy as np
import xarray as xr

import spectrove
from spectrove.baselines.running import fit


def arrays_benchmark(root, inputs, labels, sizes, *, others=None, classes=(), **changes):
    """`sizes` gives each split its count of consecutive records. `changes` edit the contract."""
    variables = {
        name: (("record", *(f"{name}_{axis}" for axis in range(1, np.ndim(values)))), values)
        for name, values in (inputs | labels | (others or {})).items()
    }
    records, start = xr.Dataset(variables), 0
    for role, count in sizes.items():
        part = records.isel(record=slice(start, start := start + count))
        spectrove.save(part, role, role=role, inputs=[*inputs], labels=[*labels], root=root)
    keys = {"name": "mine", "version": "1.0.0", "task": "regression", "metrics": ["mae"]}
    for key, names in {"inputs": inputs, "outputs": labels}.items():
        fields = {name: {"dims": variables[name][0]} for name in names}
        for name in names.keys() & classes:
            fields[name]["classes"] = np.unique(names[name]).tolist()
        keys[key] = [{"kind": "records", "variables": fields}]
    keys |= {role: {"dataset": role} for role in sizes}
    return spectrove.Benchmark(spectrove.BenchmarkContract.from_dict(keys | changes), root)


def predictions(baseline, bench):
    """A baseline's predictions of the test split, as a dict of arrays."""
    view = spectrove.SplitView(bench.contract, "test", bench.context)
    blocks = list(fit(baseline, bench.contract, bench.context).model.predict(view))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def mixtures(records, channels, seed=0, noise=0.02):
    """Noisy spectra of three overlapping bands, and the amount of each."""
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, channels)
    bands = np.exp(-(((axis - np.array([[0.4], [0.45], [0.52]])) / 0.04) ** 2))
    amounts = rng.uniform(0, 1, (records, 3))
    return amounts @ bands + rng.normal(0, noise, (records, channels)), amounts
