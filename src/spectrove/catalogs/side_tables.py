"""A Parquet table of a dataset's ids and public labels, as the Hub's viewer reads no Zarr."""

from pathlib import Path

from spectrove.datasets.manifest import Manifest
from spectrove.datasets.reader import Store

FOLDER = "tables"
_GROUP_ROWS = 1 << 16


def key(manifest: Manifest) -> str:
    return f"{FOLDER}/{manifest.description.name}.parquet"


def columns(manifest: Manifest) -> list[str]:
    """A truth store has none, and the public store of a test split has no labels."""
    records = tuple(manifest.description.sizes)[:1]
    return [
        name
        for name, variable in manifest.description.variables.items()
        if name in manifest.arrays
        and not manifest.truth
        and variable.dims == records
        and variable.kind in ("coordinate", "label")
    ]


def write(store: Store, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    arrays = [store.arrays[name] for name in columns(store.manifest)]
    schema = pa.schema(
        pa.field(
            array.name,
            pa.string() if array.codec.is_text else pa.from_numpy_dtype(array.dtype),
            metadata={"units": array.variable.units} if array.variable.units else None,
        )
        for array in arrays
    )
    with pq.ParquetWriter(path, schema, compression="zstd", write_page_index=True) as writer:
        for start in range(0, len(arrays[0]), _GROUP_ROWS):
            writer.write(
                pa.table([each.read(start, start + _GROUP_ROWS) for each in arrays], schema=schema)
            )
