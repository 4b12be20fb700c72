from spectrove.datasets.manifest import power_of_two_below  # forward # noqa
from spectrove.datasets.manifest import joint_digest  # forward # noqa
from spectrove.datasets.manifest import variable_digest  # forward # noqa
from spectrove.datasets.manifest import run_rows  # forward # noqa
from spectrove.datasets.manifest import tree_hash as tree  # forward # noqa
from spectrove.datasets.manifest import leaf_hash as leaf  # forward # noqa
