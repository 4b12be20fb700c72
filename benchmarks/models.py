"""`evaluate`, beside the same fit and score written by hand on arrays that are already in files."""

import sys

import numpy as np

import spectrove
from benchmarks.harness import WORK, Row, measure, report, scratch

_MODELS = {
    "scikit-learn's Ridge": (
        "from sklearn.linear_model import Ridge; model = Ridge(1e-3)",
        "made = model.fit(np.load('x.npy'), np.load('y.npy')).predict(np.load('test.npy'))",
    ),
    "a PyTorch module": (
        "import torch; from torch import nn\n"
        "model = nn.Sequential(nn.Linear(2000, 256), nn.ReLU(), nn.Linear(256, 1))",
        "with torch.no_grad():\n"
        "    parts = torch.from_numpy(np.load('test.npy')).split(256)\n"
        "    made = torch.cat([model(part) for part in parts])[:, 0].numpy()",
    ),
}
_OURS = "{}\nimport spectrove; spectrove.Benchmark({!r}, {!r}).evaluate(model)"
_BY_HAND = "import numpy as np\n{}\n{}\nprint(abs(made - np.load('truth.npy')).mean())"


def main():
    root, folder, rows = str(WORK / "models-data"), scratch("models"), []
    for name in ("ch4-t1-v1", "ch4-t1-v1-large"):
        bench = spectrove.Benchmark(name, root).build()
        train, test = bench.load("train"), bench.load("test")
        truth = spectrove.open(bench.contract.test.dataset, root, truth=True).concentration_ppm
        arrays = {"x": train["raw_scan"], "y": train["concentration_ppm"], "test": test["raw_scan"]}
        for key, values in (arrays | {"truth": truth}).items():
            np.save(folder / f"{key}.npy", values)
        for job, (model, by_hand) in _MODELS.items():
            ours, theirs = (
                measure([sys.executable, "-c", code], cwd=folder)
                for code in (_OURS.format(model, name, root), _BY_HAND.format(model, by_hand))
            )
            job = f"{job}, {name}"
            rows.append(Row(job, ours.seconds, "s", "by hand", theirs.seconds))
            rows.append(Row("CPU time", ours.cpu_seconds, "s", "by hand", theirs.cpu_seconds))
            rows.append(Row("peak memory", ours.megabytes, "MB", "by hand", theirs.megabytes))
    report("Evaluating a model", rows)


if __name__ == "__main__":
    main()
