"""What `intake.cat.spectrove` is: the shipped datasets, read from the root of the moment."""

from spectrove.api.catalogs import Catalog
from spectrove.catalogs.entries import shipped_entries

shipped_catalog = Catalog(shipped_entries(), None)
