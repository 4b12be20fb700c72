"""Metrics, baselines and splitters in a contract: as objects, by name, and not installed."""

import numpy as np
import pytest
from scored_samples import record_contract, records

import spectrove
from spectrove import BenchmarkContract, metrics
from spectrove.contracts.metric_uses import check_keys
from spectrove.errors import InputError, PluginError
from spectrove.splits import CausalTemporalSplit

DRAFT = {"name": "sea", "version": "1.0.0", "task": "forecast", "data": {"variable": "sst"}}


class FixedGuess(spectrove.Baseline):
    level: float = 0.0

    def fit(self, training):
        return self

    def predict(self, split):
        return {"y": np.full(len(split["x"]), self.level)}


def contract(**keys):
    return BenchmarkContract.from_dict(DRAFT | {"metrics": ["mae"]} | keys)


def test_objects_and_their_keys_make_one_contract():
    by_object = contract(
        metrics=[metrics.Bias(), metrics.PeakError(quantile=0.9)],
        baselines=[FixedGuess(level=2.5)],
        splitter=CausalTemporalSplit("2001", "2002", correlation_days=3),
    )
    assert by_object == contract(
        metrics=["bias", {"kind": "peak-rmse", "quantile": 0.9}],
        baselines=[{"name": "fixed-guess", "settings": {"level": 2.5}}],
        splitter={"method": "causal", "train_end": "2001", "val_end": "2002"},
        correlation_days=3,
    )


@pytest.mark.parametrize("keys", [{"quantile": "0.9"}, {"quantile": 0.9, "label": None}])
def test_other_spellings_of_a_built_in_setting_change_no_hash(keys):
    plain = contract(metrics=[{"kind": "peak-rmse", "quantile": 0.9}])
    assert contract(metrics=[{"kind": "peak-rmse", **keys}]).content_hash() == plain.content_hash()


def test_missing_plug_ins_parse_hash_and_keep_their_settings():
    keys = {
        "metrics": [{"kind": "absent", "width": "2"}],
        "baselines": [{"name": "absent", "settings": {"depth": 3}}],
        "splitter": {"method": "absent", "buffer": False, "first": 1},
    }
    stated = contract(**keys)
    assert {key: stated.to_dict()[key] for key in keys} == keys
    assert BenchmarkContract.parse(stated.to_yaml()).content_hash() == stated.content_hash()
    other = contract(**keys | {"metrics": [{"kind": "absent", "width": "3"}]})
    assert other.content_hash() != stated.content_hash()


@pytest.mark.parametrize("group", ["metrics", "baselines"])
def test_using_a_missing_plug_in_names_it(tmp_path, group):
    keys = record_contract(tmp_path, records(3, y=("record", np.ones(3))), "[mae]").to_dict()
    bench = spectrove.Benchmark(keys | {group: ["absent"]}, tmp_path)
    with pytest.raises(PluginError, match=rf"'absent' under spectrove\.{group}"):
        bench.run()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metrics": [{"kind": "mae", "quantile": 0.9}]}, "it is a setting of peak-rmse"),
        ({"metrics": [{"kind": "auroc", "lable": "x"}]}, "Did you mean 'label'"),
        ({"metrics": [{"kind": "absent", "rule": len}]}, "only numbers, text"),
        ({"baselines": [{"name": "ridge", "settings": {"rule": len}}]}, "only numbers, text"),
    ],
)
def test_a_wrong_setting_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        check_keys(contract(**keys))
