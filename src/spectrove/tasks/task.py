"""The six field tasks, behind the `FieldTask` interface through which the core calls them.

Modules that need xarray, pandas or matplotlib are imported only once there is work for them.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from spectrove.audit.findings import Finding
from spectrove.benchmark.tasks import FieldTask, StaleError
from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Carrier, SplitDatasets
from spectrove.datasets.context import Context
from spectrove.datasets.schema import check_name
from spectrove.errors import InputError, MissingError
from spectrove.io.addresses import Location, public_url
from spectrove.tasks.recipe import CutRecipe

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class GeophysicalTask(FieldTask):
    """Discretization, gap filling, analysis, reanalysis, forecast and representation."""

    def draft(self, task: str, name: str, options: Mapping[str, str], out: Location) -> str:
        from spectrove.tasks.drafting import draft_contract

        return draft_contract(task, name, options, out)

    def cut(
        self, contract: BenchmarkContract, files: Mapping[str, str], context: Context
    ) -> BenchmarkContract:
        if contract.is_pinned:
            _restore_datasets(contract, files, context)
            return contract
        from spectrove.building.builder import build_source
        from spectrove.tasks.cutting import Cutter

        contract, datasets = Cutter(CutRecipe(contract, files)).cut()
        for dataset in datasets:
            build_source(dataset, context.root)
        return pins.pinned(contract.replace(draft_hash=contract.plan_hash()), context.dataset)

    def is_cut(self, draft: BenchmarkContract, files: Mapping[str, str], context: Context) -> bool:
        return context.has(CutRecipe(draft, files).dataset_name("test"))

    def chain(
        self, first: BenchmarkContract, second: BenchmarkContract, name: str, context: Context
    ) -> BenchmarkContract:
        def refusal(reason: str) -> InputError:
            return InputError(f"{first.name} can't be followed by {second.name}: {reason}.")

        given, taken = _describe(first.outputs[:1]), _describe(second.inputs)
        if given != taken:
            is_sparse = first.outputs[0].kind == "sparse-grid"
            hint = ". Set data.gridded_inputs there" if is_sparse else ""
            raise refusal(f"it gives {given}, and the other takes {taken}{hint}")
        if first.variant == "probabilistic":
            raise refusal("it gives an ensemble, which no task takes. Make it deterministic")
        split_keys = ("splitter", "correlation_km", "correlation_days")
        if any(getattr(first, key) != getattr(second, key) for key in split_keys):
            raise refusal("their splits differ, so one trains on the other's test. Use one split")

        def joined(split: str) -> SplitDatasets:
            start, end = (pins.open_inputs(link, split, context) for link in (first, second))
            for axis in ("time", "lat", "lon"):
                if not np.array_equal(start[axis].read(), end[axis].read()):
                    raise refusal(
                        f"their {split} data differs in {axis}. Give both the same target"
                    )
            return msgspec.structs.replace(second.part(split), inputs_dataset=start.name)

        return second.replace(
            name=check_name(name),
            title="",
            inputs=first.inputs,
            chain=(first.chain or (first.content_hash(),))
            + (second.chain or (second.content_hash(),)),
            files={},
            data=None,
            draft_hash="",
            baseline_scores={},
            frozen_baselines={},
            **{split: joined(split) if split in first.parts else None for split in second.parts},
        )

    def audit_checks(
        self, contract: BenchmarkContract, context: Context
    ) -> list[Callable[[], Iterable[Finding]]]:
        from spectrove.tasks.leaks import shown_labels

        return [partial(shown_labels, contract, context)]

    def plot(self, contract: BenchmarkContract, context: Context) -> "Figure":
        from spectrove.tasks.plots import split_figure

        return split_figure(contract, context)


def _restore_datasets(
    contract: BenchmarkContract, files: Mapping[str, str], context: Context
) -> None:
    """Check a pinned contract's files, and cut those of its datasets that the root lacks."""
    missing = {name for name in contract.datasets() if not context.has(name)}
    try:
        recipe = CutRecipe(contract, files)
    except MissingError:
        if missing:
            raise
        return
    if not recipe.matches_pins:
        train = contract.part("train").dataset  # If the root has it, it knows the old hashes.
        old = {} if train in missing else context.dataset(train).description.recipe.get("files", {})
        urls = [public_url(files[role]) for role in files if recipe.hashes[role] != old.get(role)]
        changed = (" and " if old else " or ").join(urls) or "The list of files"
        raise StaleError(f"{changed} changed after {contract.name} was pinned.")
    if not missing:
        return
    from spectrove.building.together import built_together
    from spectrove.tasks.cutting import Cutter

    datasets = [cut for cut in Cutter(recipe).cut()[1] if cut.description.name in missing]
    # Datasets that don't match the pins are removed again, or they would block the pinned names.
    with built_together(datasets, (), context.root, replace=False):
        if len(datasets) < len(missing) or pins.pinned(contract, context.dataset) != contract:
            context.forget()
            raise StaleError(
                f"This release reads {', '.join(map(public_url, files.values()))} as other values "
                f"than {contract.name} pins."
            )


def _describe(carriers: Iterable[Carrier]) -> str:
    """The geometry and units of some inputs or outputs. In a chain, they must be equal."""
    fields = [(carrier.kind, next(iter(carrier.variables.values()))) for carrier in carriers]
    return " and ".join(
        f"{kind} ({', '.join(field.dims)}) in {field.units or 'no units'}" for kind, field in fields
    )
