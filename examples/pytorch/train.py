"""Train a small network on endless methane scans, and score it on `ch4-t1-v1`.

    python examples/pytorch/train.py [--steps N] [--root URL] [--out report.json]

One core simulates scans in a `DataLoader`'s worker while another trains. No scan is seen twice, so
the network can't overfit, and needs no dropout, weight decay or early stopping.
"""

import argparse
from itertools import islice

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

import spectrove

BATCH_SIZE, LEARNING_RATE, WIDTH = 256, 8e-3, 192
DEGREES = range(5, 56)
"""Of the polynomials that describe a scan. Lower ones hold the baseline, and higher ones noise."""
NOISE_FLOOR = 5.0
"""In the units of `Retrieval.features`. Weaker signals are not scaled up, as they are noisy."""


class Retrieval(nn.Module):  # type: ignore[misc]
    """From raw scans to ppm. The size of the absorbance gives a first guess, which an MLP corrects.

    Args:
        scans: Some training scans, by which the MLP's inputs are standardised.
    """

    def __init__(self, scans: torch.Tensor) -> None:
        super().__init__()
        sweep = np.linspace(-1, 1, scans.shape[1])
        orthonormal, _ = np.linalg.qr(np.polynomial.legendre.legvander(sweep, DEGREES[-1]))
        self.register_buffer("basis", torch.tensor(orthonormal[:, DEGREES], dtype=torch.float32))
        features, _ = self.features(scans)
        self.register_buffer("mean", features.mean(dim=0))
        self.register_buffer("std", features.std(dim=0))
        self.mlp = nn.Sequential(
            nn.Linear(features.shape[1], WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.SiLU(),
            nn.Linear(WIDTH, 1),
        )

    def features(self, scans: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The MLP's inputs, and the absorbance's size, in a unit that makes it close to the ppm."""
        absorbance = -1000 * scans.log() @ self.basis
        size = (absorbance.square().sum(dim=1, keepdim=True) + NOISE_FLOOR**2).sqrt()
        return torch.cat([absorbance / size, size.log()], dim=1), size

    def forward(self, scans: torch.Tensor) -> torch.Tensor:
        features, size = self.features(scans)
        correction = self.mlp((features - self.mean) / self.std)
        return (size * (1 + 0.1 * correction)).squeeze(1)


def train(bench: spectrove.Benchmark, steps: int) -> Retrieval:
    """Fit a network on `steps` batches of new scans, and show its error on val as it goes."""
    sample = next(bench.batches("train", 4096, endless=True, seed=1))
    model = Retrieval(torch.from_numpy(sample["raw_scan"]))
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1)

    batches = bench.batches("train", BATCH_SIZE, endless=True)
    loader = DataLoader(batches, batch_size=None, num_workers=1)
    for step, batch in enumerate(islice(loader, steps), 1):
        loss = (model(batch["raw_scan"]) - batch["concentration_ppm"]).abs().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            error = bench.evaluate(model, split="val").scores["mae_ppm"]
            print(f"step {step:,} of {steps:,}: MAE on val {error:.2f} ppm", flush=True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a network on endless ch4-t1-v1 scans.")
    parser.add_argument("--steps", type=int, default=8000, help="the batches to train on")
    parser.add_argument("--root", help="where the splits are kept; by default ./data")
    parser.add_argument("--out", help="a JSON file for the report")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    bench = spectrove.Benchmark("ch4-t1-v1", root=options.root)
    report = bench.evaluate(train(bench, options.steps), name="endless-mlp")
    print(report)
    if options.out:
        report.write(options.out)


if __name__ == "__main__":
    main()
