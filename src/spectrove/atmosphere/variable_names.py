"""The names and units of a radiative-transfer look-up table, ours or the challenge's."""

from spectrove.datasets.schema import Variable


def _function(units: str, long_name: str) -> Variable:
    return Variable(
        dims=("record", "wavelength"),
        dtype="float32",
        kind="label",
        units=units,
        long_name=long_name,
    )


def _parameter(units: str, long_name: str) -> Variable:
    return Variable(
        dims=("record",), dtype="float64", kind="input", units=units, long_name=long_name
    )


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

PARAMETERS = {
    "O3STR": _parameter("atm cm", "ozone column"),
    "CO2MX": _parameter("ppm", "carbon dioxide mole fraction"),
    "H2OSTR": _parameter("g cm-2", "water vapour column"),
    "VIS": _parameter("1", "aerosol optical depth at 550 nm"),
    "G": _parameter("1", "aerosol asymmetry"),
    "ASTMX": _parameter("1", "aerosol Angstrom exponent"),
    "SSA": _parameter("1", "aerosol single-scattering albedo"),
    "PARM2": _parameter("degree", "solar zenith angle"),
    "OBSZEN": _parameter("degree", "view zenith angle"),
    "PARM1": _parameter("degree", "relative azimuth"),
}
SOLAR_ZENITH = "PARM2"


def parameter(name: str) -> Variable:
    """The variable of a parameter. One that is not known has no units."""
    return PARAMETERS.get(name) or _parameter("", name)
