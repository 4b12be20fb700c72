"""Building several datasets as one step, which adds all of them to a root or none."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from spectrove.building.builder import build_source
from spectrove.catalogs.index import CATALOG, list_contents, listed
from spectrove.datasets.manifest import Manifest
from spectrove.datasets.metadata import UNFINISHED
from spectrove.datasets.schema import RECORD, RECORD_ID, Columns, Description, Source
from spectrove.datasets.staging import ConflictError, DatasetPlace, OvertakenError, Staging
from spectrove.errors import InputError, SpectroveError
from spectrove.io.local import LocalRoot
from spectrove.io.roots import Root
from spectrove.progress import progress

# In this order, so that no contract outlasts its datasets, and no dataset its truth.
_FOLDERS = ("contracts", "", "truth", UNFINISHED)
_BLOCK_BYTES = 64 << 20


@contextmanager
def built_together(
    sources: Sequence[Source],
    contracts: Sequence[str],
    root: Root,
    *,
    replace: bool,
    workers: int | None = None,
) -> Iterator[list[Manifest]]:
    """Build datasets, for a block that then keeps the named `contracts`.

    If anything fails, the datasets and contracts that the root did not have before are removed.
    """
    is_gated = any(source.description.is_gated for source in sources)
    roots = [root, root.private] if is_gated else [root]
    absent = [path for place in roots for path in _absent_folders(place)]
    before: dict[Root, set[str]] = {}
    had_catalog, names = True, set()
    try:
        root.prepare(gated=is_gated)
        before = {place: set(_contents(place)) for place in roots}
        had_catalog = root.exists(CATALOG)
        manifests = []
        for source in sources:
            names.add(source.description.name)
            try:
                manifests.append(build_source(source, root, replace=replace, workers=workers))
            except (ConflictError, OvertakenError):  # What is there is another writer's.
                names.remove(source.description.name)
                raise
        names.update(contracts)
        yield manifests
    except BaseException:
        with suppress(SpectroveError, OSError):  # The first error is the one to show.
            if names:
                _remove_added(before, names)
                list_contents(root, names)
                if not had_catalog and not listed(root):
                    root.remove(CATALOG)
        for path in absent:
            with suppress(OSError):
                path.rmdir()
        raise


def _remove_added(before: Mapping[Root, set[str]], names: Collection[str]) -> None:
    """Remove what is new under these names, in the public and then the private root."""
    roots = list(before)

    def added() -> list[tuple[Root, str]]:
        found = (
            (root, key) for root in roots for key in _contents(root) if key not in before[root]
        )
        return [(root, key) for root, key in found if Path(key).stem in names]

    # A staging folder may already be what readers see, and `discard` then puts it in place.
    for root, key in added():
        if key.startswith(f"{UNFINISHED}/") and not root.exists(key):
            Staging(DatasetPlace(Path(key).stem, roots[0], roots[-1]), f"{key}/").discard()
    for root, key in added():
        root.remove(key)


def _contents(root: Root) -> list[str]:
    return [f"{folder}/{name}".lstrip("/") for folder in _FOLDERS for name in root.children(folder)]


def _absent_folders(root: Root) -> list[Path]:
    """The folders on disk that a build may have to make, the innermost first."""
    if not isinstance(root, LocalRoot):
        return []
    paths = [*(root.path / folder for folder in _FOLDERS if folder), root.path, *root.path.parents]
    return [path for path in paths if not path.exists()]


def read_through(sources: Sequence[Source]) -> None:
    """Read every record, so that a source refuses a bad one before anything is written."""
    for source in sources:
        description = source.description
        step = max(_BLOCK_BYTES // sum(map(description.row_bytes, description.variables)), 1)
        with progress(f"check {description.name}", description.records) as advance:
            for start in range(0, description.records, step):
                source.rows(RECORD, start, stop := min(start + step, description.records))
                advance(stop - start)


def check_finite(
    columns: Columns, description: Description, origin: str, with_gaps: Collection[str] = ()
) -> None:
    """Refuse NaN, infinity, and numbers that are too large for their variable's type.

    A variable `with_gaps` may hold NaN, though not throughout a record.
    """
    for name, values in columns.items():
        if (dtype := description.variables[name].dtype).startswith("float"):
            with np.errstate(over="ignore"):
                rows = values.astype(dtype, copy=False).reshape(len(values), -1)
            wrong = ~np.isfinite(rows)
            if name in with_gaps:
                wrong = np.isinf(rows) | wrong.all(axis=1, keepdims=True)
            if wrong.any():
                row, column = np.unravel_index(wrong.argmax(), wrong.shape)
                raise InputError(
                    f"{origin}: {name} of the record {columns[RECORD_ID][row]} is not finite: it "
                    f"holds {str(rows[row, column]).replace('nan', 'NaN')}. Correct that record, "
                    "or remove it."
                )
