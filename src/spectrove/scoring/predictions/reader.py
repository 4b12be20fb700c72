"""`Reader`, the base class of file formats, and opening predictions with the right one."""

import functools
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from spectrove import plugins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.schema import RECORD, Description, Role, Source
from spectrove.errors import InputError, as_address
from spectrove.io.addresses import Location, StorageOptions, public_url
from spectrove.io.files import LocalFile, is_zarr, local_file, readable, suffix
from spectrove.io.roots import file_at, open_file
from spectrove.scoring.predictions import tabular
from spectrove.scoring.predictions.datatypes import Expected, PlacedBlocks, Predictions

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from spectrove.io.hdf5 import Hdf5File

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
        """`folder`, or by its bytes `hdf5`, `netcdf3`, `parquet`, `npy` and so on, or `text`."""
        return "folder" if is_zarr(self.url, self.storage_options) else self.local.kind

    @functools.cached_property
    def hdf5(self) -> "Hdf5File":
        from spectrove.io.hdf5 import open_hdf5

        return self.stack.enter_context(open_hdf5(self.local))

    def beside(self, url: str) -> LocalFile | None:
        """Another file on the same service, if it exists. It is readable as long as this one."""
        folder, key = file_at(url, self.storage_options)
        other = InputFile(url, self.storage_options, self.stack)
        return other.local if folder.exists(key) else None

    def is_hdf5_with(self, *names: str) -> bool:
        """Whether it is HDF5, and has one of these arrays or groups at its top."""
        return self.kind == "hdf5" and self.hdf5.find(*names) is not None


@dataclass(frozen=True)
class OutputFile:
    """Predictions for a `Reader` to write, and their address."""

    url: Location
    suffix: str
    storage_options: StorageOptions
    expected: Expected
    blocks: PlacedBlocks
    runtime: float | None

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """A stream whose bytes appear at the address once all of them are written."""
        return open_file(self.url, "wb", self.storage_options)

    @contextmanager
    def open_hdf5(self) -> Iterator[Any]:
        """The same as an `h5py.File`, which has the runtime as an attribute."""
        import h5py

        with self.open() as stream, h5py.File(stream, "w") as hdf5:
            hdf5.attrs.update({} if self.runtime is None else {"runtime": self.runtime})
            yield hdf5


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

    format_name = ""
    """What the message about a damaged file calls the format."""
    is_general = False
    """Whether it is asked last, since other readers' formats may be special cases of its own."""
    imports = ""
    """What `datasets` takes, for the message about a file that no reader imports."""

    def can_open(self, file: InputFile) -> bool:
        """Whether the file is in this format. It is asked of many files, so keep it quick."""
        return False

    def open(self, file: InputFile, expected: Expected) -> "Predictions | InMemory":
        """The predictions, as a pandas or xarray object or, to read them in parts, `Predictions`.

        `expected` has the contract's `variables`, `sizes` and `coordinates`.
        """
        raise InputError(f"{type(self).__name__} has no method `open`. Write one.")

    def at(self, url: Location) -> "os.PathLike[str]":
        """An address to give wherever predictions or an import's source go, for this reader."""
        return _AddressWithReader(as_address("url", url), self)

    def fixes_order(self, expected: Expected) -> bool:
        """Whether such predictions customarily have no ids, and follow the dataset's order."""
        return False

    def extensions(self, expected: Expected) -> Sequence[str]:
        """The extensions, such as `.csv`, under which `write` can hold such predictions."""
        return ()

    def write(self, file: OutputFile) -> None:
        """Write `file.blocks` to the stream that `with file.open()` gives."""
        raise InputError(f"{type(self).__name__} has no method `write`. Write one.")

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
    url: str
    reader: Reader

    def __fspath__(self) -> str:
        return self.url


def readers(url: object = None) -> list[Reader]:
    """The reader that `url` came with, or else all that are installed, the built-in ones first."""
    if isinstance(url, _AddressWithReader):
        return [url.reader]
    return [plugins.load("readers", name)() for name in plugins.names("readers")]


@contextmanager
def open_predictions(
    source: "PredictionsLike | Predictions",
    expected: Expected,
    storage_options: StorageOptions = None,
) -> Iterator[Predictions]:
    """Predictions from a pandas or xarray object, or from a file, which is never trusted."""
    if not isinstance(source, str | os.PathLike):
        yield _from_object(source, expected, f"The {type(source).__name__}", is_file=False)
        return
    with ExitStack() as stack:
        file = InputFile(os.fspath(source), storage_options, stack, expected.max_bytes)
        in_turn = sorted(readers(source), key=lambda reader: reader.is_general)
        reader = next((reader for reader in in_turn if reader.can_open(file)), None)
        if reader is None:
            raise InputError(f"{type(in_turn[0]).__name__} can't open {file.origin}. Name another.")
        with readable(file.origin, reader.format_name or f"the format of {type(reader).__name__}"):
            opened = _from_object(reader.open(file, expected), expected, file.origin, is_file=True)
        yield opened


def _from_object(source: Any, expected: Expected, origin: str, *, is_file: bool) -> Predictions:
    if isinstance(source, Predictions):
        return source
    pandas, xarray = sys.modules.get("pandas"), sys.modules.get("xarray")
    if pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        if isinstance(source, pandas.Series):
            if len(expected.variables) > 1:
                raise InputError(f"A Series can't hold {expected}. Give a DataFrame.")
            source = source.to_frame(*expected.variables)
        if expected.dim == RECORD or expected.is_flat:
            return tabular.from_frame(source, expected, origin)
        source = tabular.as_grid(source, expected, origin)
    elif not (xarray and isinstance(source, xarray.DataArray | xarray.Dataset)):
        raise InputError(
            f"Predictions can't be a {type(source).__name__}. Give a file's address, a DataFrame, "
            "a Series, a DataArray or a Dataset; `score` also takes an array, a list or a tensor."
        )
    from spectrove.scoring.predictions.labelled import from_xarray

    needs_ids = not any(reader.fixes_order(expected) for reader in readers())
    return from_xarray(source, expected, origin, is_file=is_file, needs_ids=needs_ids)
