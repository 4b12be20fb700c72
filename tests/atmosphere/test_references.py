"""The model beside libRadtran, MODTRAN and hitran-api."""

import contextlib
import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

import spectrove
from spectrove.atmosphere.model.gases import bands, continua
from spectrove.atmosphere.model.line_by_line import carbon_dioxide_lines
from spectrove.atmosphere.model.profile import (
    WATER_MOLECULES_PER_GRAM,
    Slabs,
    rayleigh_depth,
    standard_slabs,
)
from spectrove.atmosphere.model.scenarios import SCENARIOS, LineLists
from spectrove.atmosphere.model.transfer import amounts, model
from spectrove.numerics.hitran import read_lines

CASES = {
    1: (0.3277, 3.1157, 0.345, 0.7131, 0.5288, 0.8954, 19.7791, 7.7608, 108.5301),
    2: (0.25, 0.7, 0.1, 0.6, 1.7, 0.95, 60, 15, 30),
}
LEFT_OUT = [(931, 945), (1100, 1160), (1300, 1500), (1750, 1980), (2420, 9999)]
CLEAR = {"CO2MX": 450, "H2OSTR": 0, "VIS": 0, "ASTMX": 1, "PARM2": 40, "OBSZEN": 10, "PARM1": 0}


def scored(wavelength):
    return ~np.any([(low < wavelength) & (wavelength < high) for low, high in LEFT_OUT], axis=0)


def smoothed(wavelength, values, at):
    """By a Gaussian 10 nm wide at half height."""
    weights = np.exp(-4 * np.log(2) * ((at[:, None] - wavelength) / 10) ** 2)
    weights *= np.abs(np.gradient(wavelength))
    return weights / weights.sum(axis=1, keepdims=True) @ values


def errors_against_libradtran(shared, case):
    """Percent by quantity at every 2 nm, and which of those are scored, and clear of gas."""
    theirs = pd.read_csv(shared / "rtm/checks/libradtran_two_cases.csv.gz").query("case == @case")
    frame = pd.DataFrame([CASES[case]], columns=SCENARIOS["A"].parameters)
    ours = spectrove.transfer_functions("A", frame).isel(record=0)
    wavelength, sun = ours.wavelength.values, model("A", LineLists()).sun
    cosine = np.cos(np.radians(ours.PARM2))
    irradiance = (ours.Edir0 * cosine + ours.Edif0) / (1 - 0.3 * ours.S)
    functions = {
        "toa_radiance_rho03": ours.Lp0 + irradiance * (ours.tdir + ours.tdif) * 0.3 / np.pi,
        "edir_normal": ours.Edir0,
        "edif": ours.Edif0,
        "edif_rho03": irradiance - ours.Edir0 * cosine,
        "path_radiance": ours.Lp0,
    }
    at = np.arange(406.0, 2490, 2)
    here = smoothed(wavelength, np.transpose(list(functions.values())) / sun[:, None], at)
    there = theirs[list(functions)].to_numpy() / theirs[["e0"]].to_numpy()
    errors = 100 * np.abs(here / smoothed(1e7 / theirs.nu.to_numpy(), there, at) - 1)
    haze = ours.VIS * (ours.wavelength / 550) ** -ours.ASTMX
    by_gases = ours.Edir0 / sun * np.exp((haze + rayleigh_depth(wavelength)) / cosine)
    clear = smoothed(wavelength, by_gases.values, at) > 0.9
    return pd.DataFrame(errors, at, list(functions)), scored(at), clear


@pytest.mark.parametrize("case", CASES)
def test_windows_agree_with_libradtran(shared, case):
    errors, counted, clear = errors_against_libradtran(shared, case)
    assert (counted & clear).sum() > 300
    assert (errors[counted & clear].median() < 2.5).all()
    assert (errors[counted & clear].quantile(0.9) < 7).all()


def error_against_modtran(shared):
    """The mean absolute error of gas transmittance along 5 km of tropical air at sea level."""
    theirs = pd.read_csv(shared / "rtm/checks/modtran_tropical_5km_horizontal.csv.gz")
    theirs = theirs[scored(1e7 / theirs.nu) & (1e7 / theirs.nu > 700)]
    air = np.array([2.448e19 * 5e5])
    fractions = {gas: each[-1:] for gas, each in standard_slabs().fractions.items()}
    fractions |= {"H2O": 9.5 * WATER_MOLECULES_PER_GRAM / air, "CO2": np.array([365e-6])}
    path = Slabs(np.array([1013.0]), np.array([299.7]), air, fractions, np.arange(2))
    wavenumbers = theirs.nu.to_numpy(float)
    depth = sum(each.depth[-1] for each in continua(wavenumbers, path))
    depth += sum(b.strength * b.amount[-1] ** b.exponent for b in bands(wavenumbers, path))
    gases = theirs[["h2o_lines", "uniform_mix", "o3", "trace", "h2o_cont"]].prod(axis=1)
    return np.abs(np.exp(-depth) - gases).mean()


def test_the_band_model_is_near_modtran(shared):
    assert error_against_modtran(shared) < 0.045


def beam(lines, **changes):
    """Scenario B's direct transmittances by the gases alone: down, and down and up again."""
    ours = spectrove.transfer_functions("B", pd.DataFrame([CLEAR | changes]), lines).isel(record=0)
    down, up = 1 / np.cos(np.radians([ours.PARM2, ours.OBSZEN]))
    air = np.exp(-rayleigh_depth(ours.wavelength.values))
    gases = ours.Edir0.values / model("B", LineLists()).sun / air**down
    return gases, gases * ours.tdir.values / air**up


def errors_against_hitran_api(shared, folder, bins, values):
    """Relative errors of both transmittances, and hitran-api's values, in a slice of the bins."""
    files = {gas: shared / f"lines/{gas.lower()}_4700-5050.par.gz" for gas in ("CO2", "H2O", "N2O")}
    centres, slabs = SCENARIOS["B"].wavenumbers[bins], standard_slabs()
    grid = (centres[::-1, None] + (np.arange(50) - 24.5) * 0.002).ravel()
    factors = amounts(SCENARIOS["B"].fixed | CLEAR | values)
    depth = np.zeros(len(grid))
    with contextlib.redirect_stdout(io.StringIO()):
        import hapi

        for gas, file in files.items():
            # Lines too weak to matter would take hitran-api most of its time.
            records = [
                record
                for record in gzip.decompress(file.read_bytes()).decode().splitlines()
                if grid[0] - 25 < float(record[3:15]) < grid[-1] + 25
                and float(record[15:25]) * slabs.column(gas).sum() > 2e-5
            ]
            (folder / f"{gas}.data").write_text("\n".join(records) + "\n" * bool(records))
            (folder / f"{gas}.header").write_text(json.dumps(hapi.HITRAN_DEFAULT_HEADER))
        hapi.db_begin(str(folder))
        for gas in (gas for gas in files if (folder / f"{gas}.data").stat().st_size):
            states = slabs.pressure_hpa / 1013.25, slabs.temperature, slabs.fractions[gas]
            for pressure, kelvin, fraction, column in zip(*states, slabs.column(gas), strict=True):
                _, section = hapi.absorptionCoefficient_Voigt(
                    SourceTables=gas,
                    WavenumberGrid=grid,
                    WavenumberWing=25,
                    Environment={"p": pressure, "T": kelvin},
                    Diluent={"air": 1 - fraction, "self": fraction},
                )
                depth += section * column * factors.get(gas, 1)
    depth = depth.reshape(len(centres), -1)[::-1]
    for each in continua(centres, slabs):
        depth += each.depth[-1][:, None] * factors[each.gas] ** each.order
    down, up = 1 / np.cos(np.radians([(CLEAR | values)["PARM2"], CLEAR["OBSZEN"]]))
    theirs = np.array([np.exp(-depth * air_mass).mean(axis=1) for air_mass in (down, down + up)])
    ours = np.array(beam(list(files.values()), **values))[:, bins]
    return np.abs(ours / theirs - 1), theirs


def test_scenario_b_agrees_with_hitran_api(shared, tmp_path):
    errors, theirs = errors_against_hitran_api(shared, tmp_path, slice(1280, 1330), {"H2OSTR": 2})
    assert theirs.min() < 0.1 < 0.6 < theirs.max()
    assert errors[theirs > 0.01].max() < 0.01


def test_the_default_lines_give_the_equivalent_width(shared):
    theirs, _ = beam([shared / "lines/co2_4700-5050.par.gz"])
    ours, _ = beam([])
    for half in np.array_split(np.arange(len(ours)), 2):
        assert (1 - ours[half]).sum() == pytest.approx((1 - theirs[half]).sum(), rel=0.05)


def test_the_default_lines_are_hitrans_strong_ones(shared):
    theirs = read_lines([str(shared / "lines/co2_4700-5050.par.gz")], 2, 4762, 5000)
    ours = carbon_dioxide_lines()
    for position, intensity, width, *_ in theirs[theirs[:, 1] > 5e-23]:
        match = ours[np.argmin(np.abs(ours[:, 0] - position))]
        assert match[0] == pytest.approx(position, abs=0.01)
        assert match[1:3] == pytest.approx([intensity, width], rel=0.05)
