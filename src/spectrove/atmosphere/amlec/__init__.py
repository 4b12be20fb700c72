"""The emulation challenge's folder: where each file stands, and what we call its dataset."""

LUT_DATA = "LUTdata"
RADIANCE = "radiance"
SURFACE = "refldb.txt"
TRACKS = {"interp": 1, "extrap": 2}
OUR_MODEL = "spectrove"
"""The `RTMname` of tables that were exported from our own atmosphere model."""


def training_key(scenario: str, size: int | str) -> str:
    return f"scenario{scenario}/train/train{size}.h5"


def reference_folder(scenario: str) -> str:
    return f"scenario{scenario}/reference"


def dataset_name(scenario: str, part: str) -> str:
    """`part` is a track, or `train-` and a size."""
    return f"amlec-{scenario.lower()}-{part}"
