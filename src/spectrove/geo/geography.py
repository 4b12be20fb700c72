from spectrove.geo.sphere import KM_PER_DEGREE as KM_PER_DEGREE  # forward # noqa
from spectrove.geo.sphere import RADIUS_KM as RADIUS_KM  # forward # noqa
from spectrove.geo.sphere import block_numbers as block_numbers  # forward # noqa
from spectrove.geo.sphere import eastings as eastings  # forward # noqa
