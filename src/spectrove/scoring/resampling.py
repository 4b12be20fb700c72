from spectrove.array_types import Floats  # forward # noqa
from spectrove.array_types import Integers  # forward # noqa
from spectrove.array_types import Mask  # forward # noqa
from spectrove.metrics.bootstrap import Subset  # forward # noqa
from spectrove.metrics.bootstrap import interval  # forward # noqa
