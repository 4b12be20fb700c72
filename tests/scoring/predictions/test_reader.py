"""Other packages' formats, through `Reader`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from prediction_samples import IDS, SCALARS, assert_holds, read_all, values_for

import spectrove
from spectrove import Reader, export, export_predictions, import_datasets, plugins
from spectrove.datasets.schema import Description, Variable
from spectrove.errors import InputError
from spectrove.scoring.predictions.writing import extensions, write_predictions

VALUES = {name: values.astype(float) for name, values in values_for(SCALARS).items()}


class JsonColumns(Reader):
    def can_open(self, file):
        return file.path.read_bytes()[:1] == b"{"

    def open(self, file, expected):
        return pd.DataFrame(json.loads(file.path.read_bytes()))

    def extensions(self, expected):
        return [".json"]

    def write(self, file):
        frame = pd.concat(pd.DataFrame(block) for _, block in file.blocks)
        frame["record_id"] = file.expected.coordinates["record_id"].values
        with file.open() as stream:
            stream.write(json.dumps(frame.to_dict("list")).encode())


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setitem(plugins._added, "readers", {"json-columns": JsonColumns})


@pytest.mark.usefixtures("installed")
def test_an_installed_reader_gets_the_text_that_is_no_table(tmp_path):
    assert extensions(SCALARS)[0] == ".csv"
    for extension in (".json", ".csv", ".parquet", ".zarr", ".nc"):
        write_predictions(tmp_path / f"p{extension}", SCALARS, [VALUES])
        assert assert_holds(tmp_path / f"p{extension}", SCALARS, VALUES).origin.endswith(extension)


def test_a_reader_as_an_object(tmp_path):
    columns = {name: values.tolist() for name, values in VALUES.items()}
    (path := tmp_path / "p.txt").write_text(json.dumps(columns | {"record_id": list(IDS)}))
    assert_holds(JsonColumns().at(path), SCALARS, VALUES)
    with pytest.raises(InputError, match="header"):
        read_all(path, SCALARS)
    with pytest.raises(InputError, match="url can't be of the type int"):
        JsonColumns().at(7)
    path.write_text('{"record_id": [')
    with pytest.raises(InputError, match=r"p\.txt can't be read as the format of JsonColumns"):
        read_all(JsonColumns().at(path), SCALARS)
    path.write_text("record_id")
    with pytest.raises(InputError, match="JsonColumns can't open"):
        read_all(JsonColumns().at(path), SCALARS)


def test_a_reader_may_return_a_dataset(tmp_path):
    class Npz(Reader):
        def can_open(self, file):
            return file.suffix == ".npz"

        def open(self, file, expected):
            with np.load(file.path) as arrays:
                return xr.Dataset({name: ("record", arrays[name]) for name in arrays})

    np.savez(tmp_path / "p.npz", record_id=IDS.astype(str), **VALUES)
    assert_holds(Npz().at(tmp_path / "p.npz"), SCALARS, VALUES)


class Numbers:
    def __init__(self, name, values):
        self.values = values
        variables = {"x": Variable(dims=("record",), dtype="float64", kind="input")}
        sizes = {"record": len(values)}
        self.description = Description(name=name, role="train", sizes=sizes, variables=variables)

    def constants(self):
        return {}

    def rows(self, dim, start, stop):
        return {"x": self.values[start:stop]}


class NpyDatasets(Reader):
    imports = "a .npy file"

    def datasets(self, file, name, role):
        return [Numbers(name, np.load(file.path))] if file.suffix == ".npy" else []


def test_a_reader_imports_datasets(tmp_path):
    np.save(file := tmp_path / "x.npy", np.arange(5.0))
    root = tmp_path / "root"
    assert "5 records" in str(import_datasets(NpyDatasets().at(file), root, name="mine"))
    assert spectrove.open("mine", root=root).x.values.tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match="is a shipped dataset"):
        import_datasets(NpyDatasets().at(file), root, name="ch4-t1-val-v1")
    with pytest.raises(InputError, match=r"can't be imported\. Name a \.npy file"):
        import_datasets(NpyDatasets().at(root), root)
    with pytest.raises(InputError, match="No installed generator has a layout for mine"):
        export("mine", tmp_path / "out", root)


PACKAGE = """
import json, pandas as pd
from test_reader import NpyDatasets

class Both(NpyDatasets):
    def can_open(self, file):
        return file.suffix == ".json"

    def open(self, file, expected):
        return pd.Series(json.loads(file.path.read_bytes()))
"""


def test_the_commands_find_a_reader_by_its_entry_point(tmp_path):
    (tmp_path / "mine.py").write_text(PACKAGE)
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[spectrove.readers]\nboth = mine:Both\n")
    here = Path(__file__).parent
    paths = os.pathsep.join(map(str, [tmp_path, here, here.parents[1], *sys.path]))

    def run(*words):
        command = [sys.executable, "-m", "spectrove", *words, "--root", "root", "--json"]
        environment = os.environ | {"PYTHONPATH": paths}
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    np.save(tmp_path / "x.npy", np.arange(5.0))
    assert run("import", "x.npy", "--name", "mine")["datasets"][0]["records"] == 5
    spectrove.build("ch4-t1-val-v1", root=tmp_path / "root")
    val = spectrove.load("ch4-t1-v1", "val", tmp_path / "root")
    pd.Series(val.targets["concentration_ppm"] + 2, val.ids).to_json(tmp_path / "p.json")
    report = run("score", "ch4-t1-v1", "p.json", "--split", "val")
    assert report["scores"][report["primary"]] == pytest.approx(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: import_datasets(7), "source can't be of the type int"),
        (lambda: import_datasets("a.h5", name=7), "name can't be of the type int"),
        (lambda: import_datasets("a.h5", role="tset"), "Did you mean 'test'"),
        (lambda: export([7], "out"), "names can't be of the type int"),
        (lambda: export("a", None), "out can't be of the type NoneType"),
        (lambda: export_predictions(7, "a.csv", "b.csv"), "contract can't be of the type int"),
        (lambda: spectrove.rank([7]), "source can't be of the type int"),
        (lambda: spectrove.rank([], weights={"a": "1"}), "a number for each contract"),
    ],
)
def test_wrong_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_table_is_read_without_the_libraries_of_other_formats(tmp_path):
    (tmp_path / "p.csv").write_text("record_id,x\na,1\n")
    program = """
import sys
from spectrove.scoring.predictions.datatypes import Expected, VariableSpec
from spectrove.scoring.predictions.reader import open_predictions
from spectrove.scoring.ranking import model_name
with open_predictions("p.csv", Expected({"x": VariableSpec(("record",))}, {"record": 1})):
    print(model_name("p-t3.csv"), *{"h5py", "xarray", "pandas", "numba", "scipy"} & {*sys.modules})
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"p"]
