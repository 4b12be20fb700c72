from spectrove.splits.locations import as_text as as_text  # forward # noqa
from spectrove.splits.locations import flattened as flattened  # forward # noqa
