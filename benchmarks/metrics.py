"""The metrics of distributions, spectra and classes, beside `scores` and scikit-learn."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scores.continuous
import scores.probability
import xarray as xr
from sklearn.metrics import f1_score, r2_score

from benchmarks.harness import Row, report, timed
from spectrove import metrics

Call = Callable[[], float]


def jobs(records: int) -> Iterator[tuple[str, Call, str, Call]]:
    rng, levels = np.random.default_rng(0), np.array([0.05, 0.5, 0.95])
    truth = xr.DataArray(rng.normal(size=records), dims="record")
    members = xr.DataArray(rng.normal(size=(20, records)), dims=("member", "record"))
    quantiles = members.quantile(levels, "member")
    yield (
        "CRPS of 20 members",
        partial(metrics.Crps(), members.values, truth.values),
        "scores",
        lambda: float(scores.probability.crps_for_ensemble(members, truth, "member")),
    )
    yield (
        "pinball loss of 3 quantiles",
        partial(metrics.Pinball(), quantiles.values, truth.values, quantiles=levels),
        "scores",
        lambda: np.mean(
            [scores.continuous.quantile_score(quantiles.sel(quantile=a), truth, a) for a in levels]
        ),
    )
    spectra, guesses = rng.normal(size=(2, records // 100, 1000))
    yield (
        "R² of a hundredth as many spectra of 1000 points",
        partial(metrics.RSquared(), guesses, spectra),
        "scikit-learn",
        partial(r2_score, spectra, guesses),
    )
    true, predicted = rng.choice([f"class {number}" for number in range(20)], (2, records))
    yield (
        "macro F1 of 20 text classes",
        partial(metrics.MacroF1(), predicted, true),
        "scikit-learn",
        partial(f1_score, true, predicted, average="macro"),
    )


def rows(records: int) -> Iterator[Row]:
    for job, ours, peer, theirs in jobs(records):
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-9)
        yield Row(f"{records:,} records: {job}", timed(ours), "s", peer, timed(theirs))


if __name__ == "__main__":
    report("Metrics on two arrays", [*rows(50_000), *rows(500_000)])
