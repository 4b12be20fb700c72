from spectrove.catalogs.index import list_contents  # forward # noqa
