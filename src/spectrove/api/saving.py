"""`spectrove.save` and `spectrove.simulate`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from spectrove.building.builder import build_source
from spectrove.building.describing import Purpose
from spectrove.building.simulated import SimulatedSource, Simulator, draw
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.manifest import Manifest
from spectrove.datasets.schema import Role, Source, check_name
from spectrove.datasets.staging import ConflictError
from spectrove.errors import InputError, as_names, check_types, checks_arguments, whole_number
from spectrove.io.addresses import Location, StorageOptions
from spectrove.progress import tell

if TYPE_CHECKING:
    import xarray as xr

MAX_SIMULATED = 10_000_000
_LEAST_SECRET_SEED = 2**64
_REMEDY = "Pass replace=True to overwrite it, or use another name."


@checks_arguments
def save(
    dataset: "xr.Dataset",
    name: str,
    *,
    role: Role = "train",
    inputs: str | Sequence[str] = (),
    labels: str | Sequence[str] = (),
    root: RootLike = None,
    storage_options: StorageOptions = None,
    gated: bool = False,
    private_root: Location | None = None,
    replace: bool = False,
) -> Manifest:
    """Store labelled records as a dataset. Dask-backed data is read a chunk at a time.

    Axes, units and attributes are kept. So are other variables of each record, such as a day or a
    device, which a test split hides with its labels. Ids are taken from a variable `record_id`,
    else from the coordinate of the first dimension, and are otherwise made from `name`.

    Args:
        dataset: The first dimension of its inputs and labels counts the records.
        name: The dataset's name in the root.
        role: `train`, `val` or `test`.
        inputs: The variables that a model reads.
        labels: Those that it predicts.
        root: Any writable fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec.
        gated: Keep a test split's labels in the private root, as a blind challenge needs.
        private_root: Where gated labels are kept.
        replace: Overwrite a dataset of this name that has other values.

    Returns:
        The manifest, with the `digest` and the `description`.

    >>> import xarray as xr
    >>> scans = xr.Dataset({"scan": (("cell", "nm"), [[1, 2], [3, 5]]), "ppm": ("cell", [4, 9])})
    >>> save(scans, "cells", role="train", inputs="scan", labels="ppm").description.sizes
    {'record': 2, 'nm': 2}
    """
    import xarray as xr  # `simulate` need not wait for it.

    from spectrove.building.labelled import LabelledSource

    check_types(xr.Dataset, "an xarray.Dataset", dataset=dataset)
    context = Context.at(root, storage_options, private_root=private_root)
    named = as_names("inputs", inputs), as_names("labels", labels)
    source = LabelledSource(dataset, Purpose(name, role, *named, "gated" if gated else "open"))
    return _stored(source, context, "with other values or variables", replace=replace)


@checks_arguments
def simulate(
    function: Callable[..., Mapping[str, Any]],
    parameters: Mapping[str, Any],
    *,
    name: str,
    records: int,
    seed: int = 0,
    role: Role = "train",
    root: RootLike = None,
    sampling: str = "random",
    inputs: str | Sequence[str] | None = None,
    labels: str | Sequence[str] | None = None,
    units: Mapping[str, str] | None = None,
    axes: Mapping[str, Mapping[str, Any]] | None = None,
    workers: int | None = None,
    storage_options: StorageOptions = None,
    gated: bool = False,
    private_root: Location | None = None,
    replace: bool = False,
) -> Manifest:
    """Draw parameters, call `function(**parameters)` for each record, and store the results.

    It runs on the current dask client if there is one, else on threads, and gives the same digest
    for any number of workers. An interrupted run goes on where it stopped.

    Args:
        function: Returns a dict of arrays or numbers. If it has an argument `rng`, it gets a NumPy
            generator for each record, and should draw from nothing else.
        parameters: By name, `(low, high)` or a `scipy.stats` distribution.
        name: The dataset's name in the root.
        records: How many to simulate, up to 10 million.
        seed: With `name`, it decides all that is drawn. So splits may share a seed.
        role: `train`, `val` or `test`.
        root: Any writable fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        sampling: `random` or `latin-hypercube`.
        inputs: What a model reads; by default the results or, if all are labels, the parameters.
        labels: What it predicts; by default the parameters or, if all are inputs, the results.
        units: The units of parameters, results and axes, by name.
        axes: The axes of results, as in `{"spectrum": {"wavelength": values}}`.
        workers: How many threads. Give 1 if `function` is not thread-safe.

    The other arguments, and what it returns, are those of `save`.

    >>> def decay(rate, rng):
    ...     return {"counts": rng.poisson([1000 * 0.5 ** (rate * t) for t in range(8)])}
    >>> made = simulate(decay, {"rate": (0.1, 1)}, name="decays", records=50, role="train")
    >>> made.description.shape("counts"), made.description.variables["rate"].kind
    ((50, 8), 'label')
    """
    context = Context.at(root, storage_options, private_root=private_root)
    records, seed = whole_number("records", records, 1), whole_number("seed", seed, 0)
    workers = None if workers is None else whole_number("workers", workers, 1)
    if records > MAX_SIMULATED:
        raise InputError(f"records is {records:,}, over the limit of {MAX_SIMULATED:,}. Use fewer.")
    if gated and seed < _LEAST_SECRET_SEED:
        raise InputError(
            f"Whoever guesses the seed {seed} can draw the gated labels again. Take a seed from "
            "secrets.randbits(128), and keep it to yourself."
        )
    drawn = draw(parameters, records, sampling, seed, check_name(name))
    simulator = Simulator(function, drawn, seed, name)
    read = [] if inputs is None else as_names("inputs", inputs)
    predicted = [] if labels is None else as_names("labels", labels)
    if labels is None:
        predicted = _others(read, drawn, simulator.first)
    if inputs is None:
        read = _others(predicted, simulator.first, drawn)
    purpose = Purpose(name, role, read, predicted, "gated" if gated else "open")
    source = SimulatedSource(simulator, purpose, axes or {}, units or {})
    was_there = not replace and context.has(name)
    other = "from other arguments or another function, or from one that draws without `rng`"
    manifest = _stored(source, context, other, replace=replace, workers=workers)
    if was_there:
        if source.differs(context.dataset(name).__getitem__, 0, records):
            raise InputError(f"{context.root} has a {name} {other}. {_REMEDY}")
        tell(f"{name} is kept: the function's code, and a sample of its results, are the same.")
    return manifest


def _others(taken: Sequence[str], usual: Mapping[str, Any], rest: Mapping[str, Any]) -> list[str]:
    """The `usual` names that are not `taken` or, if none are left, such names of the `rest`."""
    return [name for name in usual if name not in taken] or [n for n in rest if n not in taken]


def _stored(source: Source, context: Context, other: str, **options: Any) -> Manifest:
    """Build a source. `other` says how a dataset that has its name already may differ."""
    try:
        return build_source(source, context.root, **options)
    except ConflictError as error:
        name = source.description.name
        state = "a" if context.has(name) else "an unfinished"
        raise InputError(f"{context.root} has {state} {name} {other}. {_REMEDY}") from error
    finally:
        context.forget()
