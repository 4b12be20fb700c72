"""`spectrove.import_spectra`."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from spectrove.api.exchange import Imported, check_role, import_sources
from spectrove.building.describing import Purpose, made_ids
from spectrove.building.labelled import LabelledSource
from spectrove.building.spectra import datasets
from spectrove.building.spectra.axes import named_axis
from spectrove.building.spectra.gathering import Gathered
from spectrove.building.spectra.layout import Layout, column_names, variable_name
from spectrove.building.spectra.reading import read_spectra
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.schema import RECORD_ID, Access, Role, check_name
from spectrove.errors import InputError, as_address, check_types, checks_arguments, whole_number
from spectrove.io.addresses import Location, StorageOptions
from spectrove.scoring.predictions.reader import Reader

Column = str | int


@checks_arguments
def import_spectra(
    source: Location,
    name: str,
    *,
    spectrum: Column | None = None,
    axis: Column | None = None,
    axis_values: ArrayLike | Location | None = None,
    table: Location | None = None,
    id: Column | None = None,
    labels: Column | Sequence[Column] = (),
    classes: Column | Sequence[Column] = (),
    inputs: Column | Sequence[Column] = (),
    keep: Column | Sequence[Column] = (),
    units: Mapping[str, str] | None = None,
    resample: ArrayLike | Location | None = None,
    transposed: bool = False,
    skip_lines: int | None = None,
    role: Role | None = None,
    split_by: Column | None = None,
    shares: Sequence[float] | None = None,
    seed: int | None = None,
    gated: bool = False,
    replace: bool = False,
    root: RootLike = None,
    storage_options: StorageOptions = None,
    private_root: Location | None = None,
) -> Imported:
    """Make a dataset of your own spectra, or three that share no group.

    A column is given by its name, or by its position from 1. All files are read and checked
    before the root is touched.

    Args:
        source: At any URL, a folder or a pattern of text files with one scan each; a wide CSV or
            Parquet table; or NPY, NPZ, MAT, HDF5, netCDF or Zarr.
        name: The dataset's name. With `split_by`, they are `NAME-train`, `NAME-val`, `NAME-test`.
        spectrum: The column of a scan, or the array, that holds spectra.
        axis: The column or array of the wavelengths, wavenumbers or the like.
        axis_values: That axis, for arrays that have none: `START:STOP:STEP`, an array or a file.
        table: A table of labels, with a row for each spectrum. All its columns are kept.
        id: The column that names each scan's file, or each record.
        labels: What a model predicts: numbers, or words for classes.
        classes: Labels that are classes, even if they look like numbers.
        inputs: What a model reads beside the spectra.
        keep: Other arrays, or columns of a scan, to keep. Of a scan's column the mean is kept.
        units: By variable, as in `{"spectrum": "V"}`.
        resample: An axis to interpolate onto, within every scan's range, given as `axis_values` is.
        transposed: Each spectrum is a column.
        skip_lines: The lines to pass over in a scan, if its preamble looks like data.
        role: `train`, which is the default, `val` or `test`.
        split_by: Split, and keep together the records that share this column's value.
        shares: Of the records, for train, val and test; by default `(70, 15, 15)`.
        seed: Decides which groups go where; by default 0.
        gated: Keep the test labels in the private root, as a blind challenge needs.

    The other arguments, and what it returns, are those of `import_datasets`.

    >>> _ = Path("cells.csv").write_text("cell,ppm,400,410\\na,5,0.1,0.3\\nb,9,0.2,0.5\\n")
    >>> import_spectra("cells.csv", "lab", id="cell", labels="ppm").manifests[0].description.sizes
    {'record': 2, 'axis': 2}
    """
    context = Context.at(root, storage_options, private_root=private_root)
    single = {"spectrum": spectrum, "axis": axis, "id": id, "split_by": split_by}
    several = {"labels": labels, "classes": classes, "inputs": inputs, "keep": keep}
    check_types(Column | None, "one column's name or position", **single)
    check_types(str, "text, such as 'nm'", **{f"units[{k!r}]": v for k, v in (units or {}).items()})
    columns: dict[str, Any] = {key: "".join(column_names(key, single[key])) for key in single}
    columns |= {key: column_names(key, given) for key, given in several.items()}
    layout = Layout(
        **columns,
        axis_values=named_axis("--axis-values", axis_values, context),
        transposed=bool(transposed),
        skip_lines=None if skip_lines is None else whole_number("skip_lines", skip_lines, 0),
    )
    if layout.split_by and role:
        raise InputError("--split-by gives each split its role. Leave --role out.")
    if not layout.split_by and (shares is not None or seed is not None):
        raise InputError(f"--shares and --seed need --split-by: a column, or {RECORD_ID}.")
    check_role(role)
    roles = {role or "train": 1.0}
    if layout.split_by:
        roles = datasets.checked_shares(datasets.DEFAULT_SHARES if shares is None else shares)
    if gated and "test" not in roles:
        raise InputError("Only a test split can be gated. Give --role test, or --split-by.")
    seed, url = whole_number("seed", seed or 0, 0), as_address("source", source)
    table_url = None if table is None else as_address("table", table)
    check_name(name)
    for left_out in {"train", "val", "test"} - roles.keys() if layout.split_by else ():
        if context.has(old := f"{name}-{left_out}"):
            raise InputError(f"{old} would be left, and overlap the new splits. Use another name.")
    with tempfile.TemporaryDirectory(prefix="spectrove-") as scratch:
        spectra = Gathered(Path(scratch, "spectra"), named_axis("--resample", resample, context))
        records = read_spectra(url, table_url, layout, spectra, context)
        records.ids = records.ids or made_ids(name, 0, records.count).tolist()
        read = [variable_name(layout.spectrum, "spectrum"), *map(variable_name, layout.inputs)]
        whole = datasets.as_dataset(spectra, records, read[0], units or {})
        group = RECORD_ID if layout.split_by == layout.id else variable_name(layout.split_by)
        predicted = [*map(variable_name, layout.labels + layout.classes)]
        sources = []
        for part, dataset in datasets.splits(whole, layout.split_by and group, roles, seed).items():
            full_name = f"{name}-{part}" if layout.split_by else name
            access: Access = "gated" if gated and part == "test" else "open"
            sources.append(
                LabelledSource(dataset, Purpose(full_name, part, read, predicted, access))
            )
        return import_sources(sources, Reader(), context, replace=replace)
