"""`spectrove.catalog`, and the subclasses that make Intake read and search as users expect."""

from typing import TYPE_CHECKING, Any

from intake.readers import BaseReader
from intake.readers.entry import Catalog as IntakeCatalog
from intake.readers.entry import ReaderDescription
from intake.readers.search import SearchBase, Text

from spectrove.api import datasets
from spectrove.api.listing import available
from spectrove.catalogs.entries import CatalogEntry, own_reader
from spectrove.datasets.context import Context, RootLike
from spectrove.errors import wrong_type
from spectrove.io.addresses import Location, StorageOptions
from spectrove.io.roots import Root

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class DatasetReader(BaseReader):  # type: ignore[misc]
    """Reads an entry as `spectrove.open` does. `read` takes that function's options."""

    output_instance = "xarray:Dataset"
    imports = {"spectrove"}
    func = "spectrove:open"

    def _read(self, name: str, tags: str = "", **options: Any) -> "xr.Dataset":
        """Intake's hook for a reader's subclasses."""
        return datasets.open(name, **options)

    def to_dask(self, **options: Any) -> "xr.Dataset":
        """The same as `read`, which is lazy already."""
        dataset: xr.Dataset = self.read(**options)
        return dataset


class Catalog(IntakeCatalog):  # type: ignore[misc]
    """An Intake catalog of checked entries, which can be searched by their metadata."""

    container = "other"  # `intake.cat` asks for this, and would rename a "catalog".

    def __init__(self, listed: dict[str, CatalogEntry], root: Root | None) -> None:
        descriptions = {name: ReaderDescription(**own_reader(listed[name])) for name in listed}
        super().__init__(descriptions, aliases={name: name for name in listed})
        self._listed, self._root = listed, root

    def __getitem__(self, item: str) -> DatasetReader:
        # Built directly: Intake would take text in the metadata for templates to fill in.
        entry = self.entries[item]
        return DatasetReader(metadata=entry.metadata, root=self._root, **entry.kwargs)

    def __call__(
        self, root: Location | None = None, storage_options: StorageOptions = None
    ) -> "Catalog":
        """The same entries, read from another root."""
        other = Context.at(root, storage_options).root if root else self._root
        return Catalog(self._listed, other)

    def search(self, expr: str | SearchBase | None = None, **facets: object) -> "Catalog":
        """The entries with the given metadata, as in `search(role=["val", "test"])`."""
        if not isinstance(expr, str | SearchBase | None):
            raise wrong_type("expr", expr, "text, or one of Intake's search terms")
        term = Text(expr) if isinstance(expr, str) else expr or SearchBase()
        found = {
            name: entry
            for name, entry in self._listed.items()
            if entry.matches(facets) and term.filter(self.entries[name])
        }
        return Catalog(found, self._root)

    def to_dataframe(self) -> "pd.DataFrame":
        """The metadata, an entry a row."""
        import pandas as pd

        rows = [entry.metadata for entry in self.entries.values()]
        return pd.DataFrame(
            rows, pd.Index(list(self.entries), name="name"), CatalogEntry.__struct_fields__
        )

    def _repr_html_(self) -> str:
        shown = ["task", "tier", "role", "access", "records", "variables"]
        table = self.to_dataframe()[shown]
        joined = {name: table[name].map(", ".join) for name in ("task", "variables")}
        return table.assign(**joined).to_html()


def catalog(root: RootLike = None, storage_options: StorageOptions = None) -> Catalog:
    """An Intake catalog of a root; under the default root, of every shipped dataset too.

    It imports nothing that the root's file names, so it is safe on anyone's root.

    Args:
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec.

    Returns:
        A catalog with `search` and `to_dataframe`. An entry's `read()` gives a lazy dataset.

    >>> catalog().search(role="val")["ch4-t1-val-v1"].read().sizes["record"]
    500
    """
    context = Context.at(root, storage_options)
    return Catalog(available(context.root), context.root)
