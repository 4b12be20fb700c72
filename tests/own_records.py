"""A small benchmark of records, with inputs and labels of every kind, for the tests of models."""

import numpy as np
import xarray as xr
from scored_samples import store

from spectrove import Benchmark

INPUTS = ["signal", "gain", "cell"]
SIZES = {"train": 90, "val": 30, "test": 40, "far": 20}


def records(split, seed=0):
    count = SIZES[split]
    rng = np.random.default_rng([seed, count])
    signal, gain = rng.normal(size=(count, 5)).astype("f4"), rng.uniform(1, 2, count)
    cell = rng.choice(["quartz", "glass"], count)
    y = signal @ np.arange(5.0) + gain + 3 * (cell == "quartz") + rng.normal(0, 0.1, count)
    variables = {
        "signal": (("record", "sample"), signal),
        "gain": ("record", gain),
        "cell": ("record", cell),
        "y": ("record", y, {"units": "ppm"}),
        "z": ("record", 10 * gain + rng.normal(0, 0.1, count), {"units": "K"}),
        "curve": (("record", "band"), signal[:, :3] * gain[:, None], {"units": "W"}),
        "kind": ("record", np.array(["oil", "wax", "gum"])[signal[:, :3].argmax(axis=1)]),
        "grade": ("record", np.where(signal[:, 0] > 0, 7, 3)),
    }
    return xr.Dataset(variables, {"record_id": ("record", [f"{split}{n}" for n in range(count)])})


def build(root, access="open", seed=0):
    for split in SIZES:
        role = "test" if split == "far" else split
        hidden = access if role == "test" else "open"
        store(root, f"lab-{split}", records(split, seed), INPUTS, role, hidden)
    return root


def keys(*targets, inputs=INPUTS, **changes):
    sample = records("val")

    def carrier(names):
        fields = {name: {"dims": list(sample[name].dims), **sample[name].attrs} for name in names}
        for name in {"kind", "grade"} & fields.keys():
            fields[name]["classes"] = np.unique(sample[name]).tolist()
        return [{"kind": "records", "variables": fields}]

    usual = {"name": "lab", "version": "1.0.0", "task": "regression", "metrics": ["mae"]}
    usual |= {split: {"dataset": f"lab-{split}"} for split in ("train", "val", "test")}
    return usual | {"inputs": carrier(inputs), "outputs": carrier(targets or ["y"])} | changes


def benchmark(root, *targets, **changes):
    return Benchmark(keys(*targets, **changes), root)


def matrix(split):
    """`X` as the manual describes it."""
    data = records(split)
    return np.column_stack([data.signal, data.gain, data.cell == "glass", data.cell == "quartz"])
