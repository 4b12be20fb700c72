"""Ensembles of records, whose members are the last dimension however a file holds them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from prediction_samples import IDS, SCALARS, SPECTRA, TABLES, assert_holds, read_all, values_for

from spectrove.errors import InputError
from spectrove.metrics.forms import Form
from spectrove.scoring.predictions.writing import extensions, write_predictions

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
KINDS = {"scalars": SCALARS, "spectra": SPECTRA, "tables": TABLES}
MEMBERS = 12


def ensemble_of(expected):
    ensemble = expected.in_form(Form(MEMBERS))
    values = values_for(ensemble)
    arrays = {name: (ensemble.variables[name].dims, values[name]) for name in values}
    return xr.Dataset(arrays, {"record_id": ("record", IDS)}), values


@pytest.mark.parametrize(
    ("kind", "extension"),
    [(kind, end) for kind in KINDS for end in extensions(KINDS[kind].in_form(Form(MEMBERS)))],
)
def test_what_is_written_is_read_back(tmp_path, kind, extension):
    expected, (_, values) = KINDS[kind], ensemble_of(KINDS[kind])
    blocks = [{name: values[name][at : at + 9] for name in values} for at in (0, 9, 18)]
    write_predictions(tmp_path / f"p{extension}", expected.in_form(Form(MEMBERS)), blocks)
    found = assert_holds(tmp_path / f"p{extension}", expected, values)
    assert found.sizes["member"] == MEMBERS
    assert {quantity.dims[-1] for quantity in found.variables.values()} == {"member"}


def test_dimensions_in_any_order_and_under_cf_names():
    dataset, values = ensemble_of(SPECTRA)
    assert_holds(dataset.transpose(), SPECTRA, values)
    labels = [f"m{number}" for number in range(MEMBERS)]
    renamed = dataset.rename(member="realization").assign_coords(realization=labels)
    assert_holds(renamed.transpose("realization", ...).absorbance_clean, SPECTRA, values)
    with pytest.raises(InputError, match="wrong shape"):
        read_all(dataset.rename(member="other"), SPECTRA)


def test_rows_in_any_order(tmp_path):
    dataset, values = ensemble_of(SCALARS)
    frame = dataset.astype(float).to_dataframe().reset_index().sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "p.csv")
    for source in (frame, frame.set_index(["record_id", "member"]), tmp_path / "p.csv"):
        found = assert_holds(source, SCALARS, values)
    taken = found.take(np.array([found.ids.index(IDS[5])]))
    np.testing.assert_array_equal(taken["ch4_ppm"], values["ch4_ppm"][[5]])


def test_a_column_for_each_point():
    _, values = ensemble_of(SPECTRA)
    frame = pd.DataFrame(values["absorbance_clean"].swapaxes(1, 2).reshape(-1, 40))
    frame = frame.assign(record_id=IDS.repeat(MEMBERS), member=np.tile(range(MEMBERS), len(IDS)))
    assert_holds(frame, SPECTRA, values)


@pytest.mark.parametrize("members", [[0, 1, 0], [0, 1, 0, 0], [0, 1, 0, 1, 1]])
def test_a_missing_or_repeated_member_is_refused(members):
    ids = ["a", "a", "b", "b", "b"][: len(members)]
    frame = pd.DataFrame({"record_id": ids, "member": members, "ch4_ppm": 1.0, "h2o_ppm": 2.0})
    with pytest.raises(InputError, match="lacks or repeats a member of the record b"):
        read_all(frame, SCALARS)


def test_with_one_row_for_each_record_a_member_column_is_no_ensemble():
    values = values_for(SCALARS)
    frame = pd.DataFrame({"record_id": IDS, "member": range(len(IDS)), **values})
    assert "member" not in assert_holds(frame, SCALARS, values).sizes
