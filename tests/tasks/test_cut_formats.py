"""Which rules a contract is cut by, and what new cuts say of their variable."""

import shutil
from pathlib import Path

import pytest
import xarray as xr
from geo_contracts import benchmark, causal

import spectrove
from spectrove.tasks.samples import sample_files

STORED = Path(__file__).parents[1] / "format_1" / "fields"
SEA = sample_files()["analysis.nc"].sel(time=slice("2001", "2004"))


@pytest.mark.parametrize("changed", ["contract", "file"])
def test_a_change_cuts_an_old_contract_by_the_latest_rules(changed, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy", ignore=lambda *_: ["root"]))
    path = Path("filling.yaml")
    if changed == "contract":
        path.write_text(path.read_text().replace("1.0.0", "1.1.0"))
    else:
        xr.load_dataset("air.nc").isel(time=slice(1, None)).to_netcdf("air.nc")
    assert cli("contract", "check", path, "--root", "new").status == 0
    contract = spectrove.BenchmarkContract.from_yaml(path)
    assert contract.cut_format == 2
    assert cli("contract", "check", path, "--root", "again").status == 0
    assert spectrove.BenchmarkContract.from_yaml(path) == contract


@pytest.mark.parametrize(("units", "mark"), [("degC", "temperature: difference"), ("m", None)])
def test_a_difference_is_marked_in_the_contract_and_the_stores(units, mark, tmp_path):
    files = {"target": SEA.assign(sst=(SEA.sst - 25).assign_attrs(units=units))}
    data = {"leads": [1], "read": {"target": {"anomalies": True}}}
    case = benchmark(tmp_path, "forecast", files, data, causal(2002, 2003))
    fields = case.contract.features | case.contract.targets
    assert {field.quantity for field in fields.values()} == {"difference"}
    train = case.open("train")
    assert train.sst.attrs.get("units_metadata") == train.state.attrs.get("units_metadata") == mark
