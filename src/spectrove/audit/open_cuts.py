from spectrove.audit.exposure import exposing_datasets as open_cuts  # forward # noqa
from spectrove.audit.exposure import refuse_exposure as refuse_open_cuts  # forward # noqa
from spectrove.audit.exposure import remove_exposure as remove_open_cuts  # forward # noqa
