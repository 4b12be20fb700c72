from spectrove.scoring.scorer import compare  # forward # noqa
from spectrove.scoring.scorer import difference  # forward # noqa
