"""`Reader`, the base class of file formats, and opening predictions with the right one."""

import functools
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from spectrove import plugins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.schema import RECORD, Description, Role, Source
from spectrove.errors import InputError, wrong_type
from spectrove.io.addresses import Location, StorageOptions, public_url
from spectrove.io.files import LocalFile, is_zarr, local_file, readable, suffix
from spectrove.scoring.predictions import Expected, Predictions, tabular

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from spectrove.io.hdf5 import Hdf5File
    from spectrove.scoring.predictions.writing import OutputFile

InMemory: TypeAlias = "pd.DataFrame | pd.Series | xr.DataArray | xr.Dataset"
PredictionsLike: TypeAlias = "Location | InMemory"


class InputFile:
    """A file or folder at any URL, as a `Reader` gets it. It is readable until `stack` closes."""

    def __init__(
        self, url: Location, options: StorageOptions, stack: ExitStack, max_bytes: int | None = None
    ) -> None:
        self.url, self.storage_options, self.stack, self._max_bytes = url, options, stack, max_bytes
        self.origin = public_url(url)
        """What messages call it."""
        self.suffix = suffix(url)
        """Its extension, in lower case."""

    @functools.cached_property
    def local(self) -> LocalFile:
        """The file on disk. A remote one is downloaded once."""
        return self.stack.enter_context(local_file(self.url, self.storage_options, self._max_bytes))

    @property
    def path(self) -> Path:
        return self.local.path

    @functools.cached_property
    def kind(self) -> str:
        """`folder`, or by its first bytes `hdf5`, `netcdf3`, `parquet`, `zip`, or else `text`."""
        return "folder" if is_zarr(self.url, self.storage_options) else self.local.kind

    @functools.cached_property
    def hdf5(self) -> "Hdf5File":
        from spectrove.io.hdf5 import open_hdf5

        return self.stack.enter_context(open_hdf5(self.local))

    def is_hdf5_with(self, *names: str) -> bool:
        """Whether it is HDF5, and has one of these arrays or groups at its top."""
        return self.kind == "hdf5" and self.hdf5.find(*names) is not None


class Reader:
    """A file format. `can_open` and `open` read predictions, and the other methods are optional.

    Install it under the entry-point group `spectrove.readers`, or pass a file as `reader.at(url)`.

    >>> import json, pandas as pd, spectrove
    >>> class JsonReader(Reader):
    ...     def can_open(self, file):
    ...         return file.suffix == ".json"
    ...     def open(self, file, expected):
    ...         return pd.Series(json.loads(file.path.read_bytes()))  # By record id.
    >>> val = spectrove.load("ch4-t1-v1", "val")
    >>> pd.Series(val.targets["concentration_ppm"] + 2, val.ids).to_json("model.json")
    >>> round(spectrove.score("ch4-t1-v1", JsonReader().at("model.json"), "val").value, 3)
    2.0
    """

    imports = ""
    """What `datasets` takes, for the message about a file that no reader imports."""

    def can_open(self, file: InputFile) -> bool:
        """Whether the file is in this format. It is asked of many files, so keep it quick."""
        return False

    def only_guesses(self, file: InputFile) -> bool:
        """Whether a reader of a more specific format should be asked first."""
        return False

    def open(self, file: InputFile, expected: Expected) -> "Predictions | InMemory":
        """The predictions, as a pandas or xarray object or, to read them in parts, `Predictions`.

        `expected` has the contract's `variables`, `sizes` and `coordinates`.
        """
        raise NotImplementedError

    def at(self, url: Location) -> "os.PathLike[str]":
        """A file's address that stands for predictions anywhere, and is read with this reader."""
        if not isinstance(url, str | os.PathLike):
            raise wrong_type("url", url, "a path or a URL")
        return _AddressWithReader(url, self)

    def fixes_order(self, expected: Expected) -> bool:
        """Whether such predictions customarily have no ids, and follow the dataset's order."""
        return False

    def extensions(self, expected: Expected) -> Sequence[str]:
        """The extensions, such as `.csv`, under which `write` can hold such predictions."""
        return ()

    def write(self, file: "OutputFile") -> None:
        """Write `file.blocks` to the stream that `with file.open()` gives."""
        raise NotImplementedError

    def datasets(self, file: InputFile, name: str | None, role: Role | None) -> Sequence[Source]:
        """The datasets to import from a file or folder, or none if it is in another format.

        `name` and `role` are the user's, if any were given.
        """
        return ()

    def contracts(
        self, imported: Mapping[str, Description], context: Context
    ) -> Sequence[BenchmarkContract]:
        """The contracts that come with the datasets that are being imported, without pins."""
        return ()


@dataclass(frozen=True)
class _AddressWithReader:
    url: Location
    reader: Reader

    def __fspath__(self) -> str:
        return os.fspath(self.url)


def readers(chosen: Reader | None = None) -> list[Reader]:
    """Just the chosen reader, or else all that are installed, with the built-in ones first."""
    if not isinstance(chosen, Reader | None):
        raise wrong_type("reader", chosen, "an instance of a subclass of spectrove.Reader")
    return [chosen] if chosen else [plugins.load("readers", n)() for n in plugins.names("readers")]


@contextmanager
def open_predictions(
    source: PredictionsLike,
    expected: Expected,
    storage_options: StorageOptions = None,
    *,
    reader: Reader | None = None,
) -> Iterator[Predictions]:
    """Predictions from a pandas or xarray object, or from a file, which is never trusted."""
    if not isinstance(source, str | os.PathLike):
        yield _from_object(source, expected, f"The {type(source).__name__}")
        return
    if isinstance(source, _AddressWithReader):
        reader, source = source.reader, source.url
    with ExitStack() as stack:
        file = InputFile(source, storage_options, stack, expected.max_bytes)
        in_turn = sorted(readers(reader), key=lambda candidate: candidate.only_guesses(file))
        found = next((candidate for candidate in in_turn if candidate.can_open(file)), None)
        if found is None:
            raise InputError(
                f"{type(reader).__name__} can't open {file.origin}. Name another file."
            )
        with ExitStack() as guard:
            if not type(found).__module__.startswith("spectrove."):  # Ours word their own errors.
                guard.enter_context(readable(file.origin, f"the format of {type(found).__name__}"))
            opened = found.open(file, expected)
        yield _from_object(opened, expected, file.origin)


def _from_object(source: object, expected: Expected, origin: str) -> Predictions:
    if isinstance(source, Predictions):
        return source
    pandas, xarray = sys.modules.get("pandas"), sys.modules.get("xarray")
    if pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        if expected.dim == RECORD or expected.is_flat:
            return tabular.from_pandas(source, expected, origin)
        source = tabular.as_grid(source, expected, origin)
    elif not (xarray and isinstance(source, xarray.DataArray | xarray.Dataset)):
        raise InputError(
            f"Predictions can't be a {type(source).__name__}, which has no ids or coordinates. "
            "Give a file's address, a DataFrame, a Series, a DataArray or a Dataset."
        )
    from spectrove.scoring.predictions.labelled import from_xarray

    return from_xarray(source, expected, origin)
