from spectrove.audit.exposure import why_unpublishable as hidden_figures  # forward # noqa
from spectrove.audit.split_checks import OverlapError as OverlapError  # forward # noqa
from spectrove.audit.split_checks import check_datasets as check_datasets  # forward # noqa
