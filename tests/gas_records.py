"""Gas records by their place in a pool, and what it means for two of them to match."""

import numpy as np

from spectrove.gas.simulation.records import Simulation


def pool_records(source, pool, numbers):
    """Every variable of some records of one pool, with WMS signals not yet rounded to float32."""
    simulation = Simulation(source.definition, source.description, source.line_lists())
    columns = simulation.blank_columns(len(numbers))
    columns |= {name: np.empty(each.shape) for name, each in columns.items() if "demod" in name}
    simulation.write(pool, np.array(numbers), columns, np.arange(len(numbers)))
    return columns


def assert_signal_matches(name, ours, theirs, adc_bits=None):
    if name == "raw_scan" and adc_bits:
        counts = np.rint((ours - theirs) * (2**adc_bits - 1) / 1.5)
        assert np.abs(counts).max() <= 1
        assert np.mean(counts == 0) >= 0.999
    else:
        tolerance = 1e-9 if name.startswith("demod") else 1e-6
        np.testing.assert_allclose(ours, theirs, 0, tolerance * np.abs(theirs).max(), err_msg=name)


def adc_bits(source, record_parameters):
    parameters = dict(zip(source.definition.parameter_names, record_parameters, strict=True))
    return round(np.nan_to_num(parameters.get("detector.adc_bits", 0)))


def uniform(low, high):
    return {"dist": "uniform", "low": low, "high": high}


def normal(mean, sigma):
    return {"dist": "normal", "mean": mean, "sigma": sigma}


def choice(*values):
    return {"dist": "choice", "values": list(values)}


def small_recipe(**changes):
    gas = {"molecule": "CH4", "concentration_ppm": {"low": 1, "high": 1000}, "path_length_m": 10}
    recipe = {"dataset_id": "mine", "instrument_config": "vi-da-medium-02", "n_records": 12}
    recipe |= {"n_points": 200, "master_seed": 7, "gas": gas} | changes
    return {key: value for key, value in recipe.items() if value is not None}
