"""Blind challenges whose entries are distributions or classes."""

import numpy as np
import pandas as pd
import pytest
from challenges import unscreened  # noqa: F401

import spectrove
from spectrove import metrics
from spectrove.challenge import Challenge
from spectrove.errors import InputError

pytestmark = pytest.mark.usefixtures("unscreened")
ABOUT = dict.fromkeys(["name", "authors", "affiliations", "description"], "Owls")
ABOUT["email"] = "owls@example.org"


class Signs(spectrove.RecordGenerator):
    variables = {
        "x": spectrove.Variable(dims=("record",), dtype="float64", kind="input"),
        "y": spectrove.Variable(dims=("record",), dtype="float64", kind="label"),
        "sign": spectrove.Variable(dims=("record",), dtype="str", kind="label"),
    }

    def record(self, recipe, rng):
        y = rng.normal()
        return {"x": y + rng.normal(), "y": y, "sign": "up" if y > 0 else "down"}


@pytest.fixture(autouse=True)
def _own_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for role in ("train", "test"):
        recipe = {"dataset_id": f"signs-{role}", "role": role, "n_records": 100}
        spectrove.build(recipe | {"generator": Signs()}, root="own")


def final_score(outputs, entry, spoilt, message, **keys):
    """The entry's score and the truth, once a spoilt entry has been refused."""
    keys |= {
        "name": "signs",
        "version": "1.0.0",
        "task": "regression",
        "inputs": [{"kind": "records", "variables": {"x": {"dims": ["record"]}}}],
        "outputs": [{"kind": "records", "variables": outputs}],
        "train": {"dataset": "signs-train"},
        "test": {"dataset": "signs-test"},
    }
    cup = Challenge.create(keys, "cup", "cup", inbox="inbox", deadline="1d", source="own")
    token, test = cup.invite("Owls").token, spectrove.load("cup-signs", "test", "cup")
    frame = pd.DataFrame({"record_id": test.ids, **entry(test["x"])})
    frame.to_csv("good.csv")
    frame.assign(**spoilt).to_csv("bad.csv")
    with pytest.raises(InputError, match=message):
        cup.submit("signs", "bad.csv", token, ABOUT)
    cup.submit("signs", "good.csv", token, ABOUT)
    cup.evaluate()
    (row,) = cup.close(early=True).tables[0].rows
    truth = spectrove.open("cup-signs-test", "cup", truth=True).compute()
    return row.value, truth.assign(x=("record", test["x"]))


def test_a_mean_and_a_standard_deviation():
    score, truth = final_score(
        {"y": {"dims": ["record"]}},
        lambda x: {"y": x / 2, "y_std": 0.7},
        {"y_std": -1},
        "negative standard deviation",
        variant="probabilistic",
        metrics=["crps", "coverage"],
    )
    assert score == pytest.approx(metrics.Crps()(truth.x / 2, truth.y, std=0.7))


def test_text_classes():
    score, truth = final_score(
        {"sign": {"dims": ["record"], "classes": ["down", "up"]}},
        lambda x: {"sign": np.where(x > 0, "up", "down")},
        {"sign": "flat"},
        "'flat', which is no class",
        metrics=["accuracy", "macro-f1"],
    )
    assert score == pytest.approx(((truth.x > 0) == (truth.y > 0)).mean().item())
