"""The atmosphere model beside nanodisort, which is GPL and so has an environment of its own."""

import numpy as np

from benchmarks.harness import SPECTROVE, Row, measure, peer_python, report, scratch, timed
from spectrove.atmosphere.model.profile import rayleigh_depth, scatterers_above
from spectrove.atmosphere.model.scenarios import SCENARIOS
from spectrove.building.recipes import source

SPECTRA = 200

# Three solutions at each wavelength give the six functions: lit by the sun, lit from the sensor's
# direction, and upside down under even light. Gas depths are given, and are not timed.
NANODISORT = """
import sys, time
import nanodisort, numpy as np
aerosol, air, gas = np.load(sys.argv[1])
streams, layers, orders = 8, air.shape[1], np.arange(33)
def state(radiance):
    s = nanodisort.DisortState()
    s.nstr, s.nlyr, s.nmom, s.ntau = streams, layers, orders[-1], 2
    s.numu, s.nphi = (1, 1) if radiance else (0, 0)
    s.usrtau, s.usrang, s.lamber, s.quiet, s.onlyfl = True, radiance, True, True, not radiance
    s.intensity_correction = s.old_intensity_correction = radiance
    s.allocate()
    s.albedo = s.fisot = s.phi0 = 0.0
    s.fbeam, s.umu0 = 1.0, 0.82
    return s
sun, sensor, ground = state(True), state(False), state(False)
sun.umu, sun.phi, sensor.umu0 = np.array([0.99]), np.array([90.0]), 0.99
ground.fbeam, ground.fisot = 0.0, 1.0
depth, scattering = aerosol + air + gas, 0.9 * aerosol + air
rayleigh = (orders == 0) + 0.096 * (orders == 2)
moments = 0.9 * aerosol[:, None] * 0.7 ** orders[:, None] + air[:, None] * rayleigh[:, None]
moments, albedo = moments / moments[:, :1], scattering / depth
functions, start = [], time.process_time()
for i in range(len(air)):
    for s, way in ((sun, 1), (sensor, 1), (ground, -1)):
        s.dtauc, s.ssalb = depth[i, ::way].copy(), albedo[i, ::way].copy()
        s.pmom = np.asfortranarray(moments[i, :, ::way])
        s.utau = np.array([0.0, depth[i].sum() * (1 - 1e-12)])
        s.solve()
    down, up = (sun.rfldir[1], sun.rfldn[1]), (sensor.rfldir[1], sensor.rfldn[1])
    functions.append((sun.uu[0, 0, 0], *down, ground.flup[0], *up))
assert np.isfinite(functions).all() and np.min(functions) > 0
print(time.process_time() - start)
"""


def reference_seconds() -> float:
    """A scenario A spectrum at 8 streams, on as many layers as the model has."""
    wavelength, (haze, air) = SCENARIOS["A"].wavelengths[:, None], np.diff(scatterers_above())
    gas = np.random.default_rng(0).lognormal(-3, 1.5, wavelength.shape).clip(0, 3)
    depths = scratch("nanodisort") / "depths.npy"
    np.save(depths, [0.3 * 550 / wavelength * haze, rayleigh_depth(wavelength) * air, gas * haze])
    python = peer_python("nanodisort", "nanodisort==0.3.0")
    return float(measure([python, "-c", NANODISORT, depths]).output)


def spectrum_seconds(name: str) -> float:
    table = source(name)
    table.rows("record", 0, 1)
    return timed(lambda: table.rows("record", 0, SPECTRA)) / SPECTRA


def main() -> None:
    theirs = reference_seconds()
    a, b = spectrum_seconds("rtm-a-train-2000"), spectrum_seconds("rtm-b-train-2000")
    rows = [
        Row("a scenario A spectrum, one core", 1e3 * a, "ms", "nanodisort", 1e3 * theirs, "250×"),
        Row("a scenario B spectrum, one core", 1e3 * b, "ms"),
    ]
    for contract in ("rtm-a1", "rtm-b1"):
        root = scratch(contract)
        run = measure([SPECTROVE, "run", contract, "--root", root, "--json"])
        job = f"`spectrove run {contract}` from nothing"
        rows.append(Row(job, run.seconds, "s", "20 nanodisort spectra", 20 * theirs, "1×"))
        rows.append(Row("its peak memory", run.megabytes, "MB"))
        out = root / "predictions.zarr"
        emulator = measure(
            [SPECTROVE, "baseline", "gaussian-process", contract, "--root", root, "--out", out]
        )
        rows.append(Row(f"`gaussian-process` on {contract}", emulator.seconds, target="60 s"))
    report("The atmosphere model", rows)


if __name__ == "__main__":
    main()
