from typing import Any  # forward # noqa
from spectrove import plugins  # forward # noqa

FORMULAE: Any = {k: plugins.load("metrics", k) for k in plugins.built_in("metrics")}  # forward # noqa
