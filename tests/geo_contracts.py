"""Contracts for gridded and point data, written and pinned as a user would."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

import spectrove
from spectrove.baselines.running import fit
from spectrove.contracts.lookup import write_pins
from spectrove.datasets.context import Context
from spectrove.documents import to_yaml
from spectrove.io.roots import Root, root_at
from spectrove.tasks.drafting import Draft


def causal(train_end, val_end):
    return {"method": "causal", "train_end": train_end, "val_end": val_end}


@dataclass
class Benchmark:
    contract: spectrove.BenchmarkContract
    root: Root
    path: Path

    @property
    def context(self):
        return Context.at(self.root)

    def predictions(self, baseline, split="test", **settings):
        contract = self.contract
        if settings:
            stated = {"name": baseline, "settings": settings}
            document = contract.to_dict() | {"baselines": [stated]}
            contract = spectrove.BenchmarkContract.parse(to_yaml(document))
            contract = contract.replace(draft_hash=contract.plan_hash())
        return fit(baseline, contract, self.context).predict(split)

    def score(self, predictions):
        return spectrove.score(self.contract, predictions, root=self.root)

    def audit(self):
        return spectrove.Benchmark(self.contract, self.root).audit()

    def run(self, baseline, **settings):
        return self.score(self.predictions(baseline, **settings))

    def open(self, split, truth=False):
        name = self.contract.part(split).dataset
        return spectrove.open(name, root=self.root, truth=truth).load()


def drafted(folder, task, target, **options):
    """The text of a draft for a dataset or a table, which is saved in `folder`."""
    folder.mkdir(exist_ok=True)
    path = folder / ("target.nc" if isinstance(target, xr.Dataset) else "target.csv")
    if isinstance(target, xr.Dataset):
        target.to_netcdf(path, engine="h5netcdf")
    else:
        target.to_csv(path, index=False)
    files = {"target": str(path)}
    return Draft(files, name="case", task=task, **options).text(files)


def prepare(path, root):
    """Cut and pin a contract file, without the other checks of `contract check`."""
    contract = spectrove.Benchmark(path, root).build().contract
    write_pins(path, contract)
    return contract


def checked(folder, text):
    path, root = folder / "case.yaml", root_at(folder / "data")
    path.write_text(text)
    return Benchmark(prepare(path, root), root, path)


def weather(times, seed=0, memory=0.5):
    """Anomalies of unit variance on a small grid, each cell on its own."""
    values = np.random.default_rng(seed).normal(size=(len(times), 6, 8))
    for step in range(1, len(times)):
        values[step] = memory * values[step - 1] + np.sqrt(1 - memory**2) * values[step]
    axes = {"time": times, "lat": np.arange(40.0, 52, 2), "lon": np.arange(0.0, 16, 2)}
    return xr.Dataset({"sst": (list(axes), values, {"units": "K"})}, axes)


def benchmark(folder, task, files, data, splitter, name="case", **keys):
    """`files` holds addresses, or datasets to save."""
    folder.mkdir(exist_ok=True)
    addresses = {}
    for part, file in files.items():
        addresses[part] = f"{part}.nc" if isinstance(file, xr.Dataset) else str(file)
        if isinstance(file, xr.Dataset):
            file.to_netcdf(folder / addresses[part], engine="h5netcdf")
    document = {"name": name, "version": "1.0.0", "task": task, "metrics": ["rmse", "bias"]}
    document |= {"files": addresses, "data": {"variable": "sst", **data}, "splitter": splitter}
    path, root = folder / f"{name}.yaml", root_at(folder / "data")
    path.write_text(to_yaml({"correlation_km": 0, "correlation_days": 0} | document | keys))
    return Benchmark(prepare(path, root), root, path)
