from spectrove.datasets.staging import OvertakenError  # forward # noqa
from spectrove.datasets.staging import WriteLock as Claim  # forward # noqa
from spectrove.datasets.staging import unfinished_names  # forward # noqa
