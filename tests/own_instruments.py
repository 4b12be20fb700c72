"""Small gas benchmarks on a user's own instrument."""

import yaml

import spectrove
from spectrove.contracts.derived import like
from spectrove.contracts.lookup import find_contract

NDIR = {"task": "ch4-ndir-v1", "instrument_config": "vi-ndir-medium-14"}
WMS = {"task": "ch4-t4-v1", "instrument_config": "vi-wms-medium-05"}


def uniform(low, high):
    return {"dist": "uniform", "low": low, "high": high}


def own_benchmark(
    folder, overrides=None, *, task="ch4-t1-v1", records=(200, 100), gas=None, lines=(), **keys
):
    """Build a training and a test split, and return their contract and context."""
    root = folder / "data"
    for role, count in zip(("train", "test"), records, strict=True):
        recipe = {
            "dataset_id": f"my-{role}",
            "instrument_config": "vi-da-medium-02",
            "instrument_overrides": overrides or {},
            "n_records": count,
            "n_points": 1000,
            "master_seed": 7,
            "seeding": "keyed",
            "gas": {
                "molecule": "CH4",
                "concentration_ppm": {"low": 1, "high": 1000, "log_uniform": True},
                "path_length_m": 10,
            }
            | (gas or {}),
        }
        path = folder / f"{role}.yaml"
        path.write_text(yaml.safe_dump(recipe | keys))
        spectrove.build(path, root=root, lines=lines)
    contract = like(find_contract(task), "mine", {"train": "my-train", "test": "my-test"})
    return contract.replace(held_out={}), spectrove.Context.at(root)
