"""The AMLEC challenge's folder, made here with h5py as its description has it."""

import h5py
import numpy as np
import pytest
from scipy.interpolate import interp1d

FUNCTIONS = ["Lp0", "Edir0", "Edif0", "S", "tdir", "tdif"]
GRIDS = {"A": np.linspace(400, 2500, 31), "B": np.linspace(2000, 2100, 13)}
NAMES = {"A": "O3STR,H2OSTR,VIS,G,ASTMX,SSA,PARM2,OBSZEN,PARM1", "B": "CO2,H2OSTR,VIS,G,SUN,OBSZEN"}
SUN = {"A": 6, "B": 4}
NODES = np.arange(390.0, 2520, 10)
SURFACE = 0.3 + 0.1 * np.sin(NODES / 200)


def save(path, data, header=None, scenario="A", *, flip=False, spelling="LUTheader"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        arrays = {"LUTdata": data.astype("f4"), "wvl": GRIDS[scenario][None]}
        arrays |= {} if header is None else {spelling: header}
        file.update({name: each.T if flip else each for name, each in arrays.items()})
        file.attrs.update(RTMname=np.bytes_("MODTRAN6"), sensor=h5py.Empty("f"))
        file.attrs["outnames"] = np.bytes_(",".join(FUNCTIONS))
        if header is not None:
            file[spelling].attrs["varnames"] = np.bytes_(NAMES[scenario])
    return path


def table(scenario, records, seed=0):
    rng = np.random.default_rng(seed)
    header = rng.uniform(10, 60, (records, NAMES[scenario].count(",") + 1))
    return rng.uniform(0.1, 0.9, (records, 6 * len(GRIDS[scenario]))).astype("f4"), header


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each track has the entry `truth`, which holds the functions behind its radiance."""
    base = tmp_path_factory.mktemp("challenge")
    for scenario, grid in GRIDS.items():
        here = base / f"scenario{scenario}"
        save(here / "train/train500.h5", *table(scenario, 20), scenario)
        for number, track in enumerate(["Interp", "Extrap"], 1):
            data, header = table(scenario, 12, number)
            lp0, edir0, edif0, albedo, tdir, tdif = np.split(data.astype(float), 6, axis=1)
            rho = interp1d(NODES, SURFACE, kind="cubic")(grid)
            down = edir0 * np.cos(np.radians(header[:, [SUN[scenario]]])) + edif0
            radiance = lp0 + down * (tdir + tdif) * rho / (np.pi * (1 - albedo * rho))
            save(here / f"reference/ref{track}.h5", radiance, header, scenario)
            np.savetxt(here / f"reference/ref{track}.csv", header.T, "%.6g", ",")
            save(here / f"predictions/truth_{scenario}{number}.h5", data, None, scenario)
    surface = np.column_stack([NODES, SURFACE, 0 * NODES])
    np.savetxt(base / "scenarioA/reference/refldb.txt", surface, delimiter=",")
    return base
