"""The names and units of a radiative-transfer look-up table, ours or the challenge's."""

from spectrove.datasets.schema import Variable


def _function(units: str, meaning: str) -> Variable:
    dims = "record", "wavelength"
    return Variable(dims=dims, dtype="float32", kind="label", units=units, long_name=meaning)


RECORD_ID = Variable(dims=("record",), dtype="str", kind="coordinate", long_name="record id")
WAVELENGTH = Variable(
    dims=("wavelength",), dtype="float64", kind="coordinate", units="nm", long_name="wavelength"
)
RADIANCE = _function("mW m-2 sr-1 nm-1", "top-of-atmosphere radiance")
REFLECTANCE = Variable(
    dims=("wavelength",), dtype="float64", kind="label", units="1", long_name="surface reflectance"
)

# In the order of the blocks of the challenge's `LUTdata`.
FUNCTIONS = {
    "Lp0": _function("mW m-2 sr-1 nm-1", "path radiance over a black surface"),
    "Edir0": _function("mW m-2 nm-1", "direct irradiance at the ground, normal to the beam"),
    "Edif0": _function("mW m-2 nm-1", "diffuse irradiance at the ground over a black surface"),
    "S": _function("1", "spherical albedo"),
    "tdir": _function("1", "direct transmittance from ground to sensor"),
    "tdif": _function("1", "diffuse transmittance from ground to sensor"),
}

# Each parameter's units and meaning, and the lowest and highest value that our model accepts.
_PARAMETERS = {
    "O3STR": ("atm cm", "ozone column", 0.0, 1.0),
    "CO2MX": ("ppm", "carbon dioxide mole fraction", 0.0, 2000.0),
    "H2OSTR": ("g cm-2", "water vapour column", 0.0, 10.0),
    "VIS": ("1", "aerosol optical depth at 550 nm", 0.0, 2.0),
    "G": ("1", "aerosol asymmetry", 0.0, 0.9),
    "ASTMX": ("1", "aerosol Angstrom exponent", -0.5, 3.0),
    "SSA": ("1", "aerosol single-scattering albedo", 0.5, 1.0),
    "PARM2": ("degree", "solar zenith angle", 0.0, 80.0),
    "OBSZEN": ("degree", "view zenith angle", 0.0, 60.0),
    "PARM1": ("degree", "relative azimuth", 0.0, 180.0),
}
LIMITS = {name: row[2:] for name, row in _PARAMETERS.items()}
SOLAR_ZENITH = "PARM2"


def parameter(name: str) -> Variable:
    """The variable of a parameter. One that is not known has no units."""
    units, meaning, *_ = _PARAMETERS.get(name, ("", name))
    return Variable(dims=("record",), dtype="float64", kind="input", units=units, long_name=meaning)
