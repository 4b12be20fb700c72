"""Our records against those that SPEKTRAN made."""

import csv
from pathlib import Path

import numpy as np
import pytest
from gas_records import adc_bits, assert_signal_matches, pool_records

from spectrove.building.recipes import source

LABELS = ("concentration_ppm", "temperature_K", "pressure_atm", "h2o_ppm", "ood_label")
NDIR = ("active_channel", "reference_channel", "ratio", "ratio_clean")


def check_reference(folder):
    signals = np.load(folder / "signals.npz")
    with (folder / "records.csv").open() as file:
        rows = list(csv.DictReader(file))
    sources = {name: source(name) for name in {row["split"] for row in rows}}
    compared = 0
    for row in rows:
        split = sources[row["split"]]
        pool, number = int(row["seed"]) - int(split.definition.seed), int(row["spawn_key"])
        if series := split.definition.series:
            pool, number = 0, (pool - 1) * series.scans + number - 1
        ours = {name: each[0] for name, each in pool_records(split, pool, [number]).items()}
        assert (ours["record_id"], ours["instrument"]) == (row["record_id"], row["instrument"])
        for name in filter(row.get, LABELS + NDIR):
            tolerance = 1e-12 if name in LABELS else 1e-10
            assert float(ours[name]) == pytest.approx(float(row[name]), rel=tolerance), name
        for key in signals:
            if key.startswith(f"{row['split']}/{row['record_id']}/"):
                name, bits = key.rpartition("/")[2], adc_bits(split, ours["instrument_parameters"])
                assert_signal_matches(name, ours[name], signals[key], bits)
                compared += 1
    assert compared == len(signals)


def test_every_reference_record_matches(shared):
    check_reference(shared / "gas" / "reference")


def test_the_shipped_reference_records_match():
    check_reference(Path(__file__).with_name("reference"))
