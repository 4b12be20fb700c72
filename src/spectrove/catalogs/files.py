from spectrove.catalogs.entries import shipped_entries  # forward # noqa
from spectrove.catalogs.entries import shipped_catalog  # forward # noqa
from spectrove.catalogs.entries import own_reader  # forward # noqa
