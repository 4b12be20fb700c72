from spectrove.io.array_checks import NETCDF_FILLS as NETCDF_FILLS  # forward
from spectrove.io.array_checks import UnwrittenError as UnwrittenError  # forward
