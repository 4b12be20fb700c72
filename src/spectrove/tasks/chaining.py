"""Two contracts joined end to end: the first one's inputs, scored on the second one's labels."""

import msgspec
import numpy as np

from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Carrier, SplitDatasets
from spectrove.datasets.context import Context
from spectrove.datasets.schema import check_name
from spectrove.errors import InputError


def chain(
    first: BenchmarkContract, second: BenchmarkContract, name: str, context: Context
) -> BenchmarkContract:
    """The contract for a model of `first` followed by one of `second`, before pins and figures."""

    def refusal(reason: str) -> InputError:
        return InputError(f"{first.name} can't be followed by {second.name}: {reason}.")

    given, taken = (list(map(_form, each)) for each in (first.outputs[:1], second.inputs))
    if given != taken:
        hint = ". Set data.gridded_inputs there" * (first.outputs[0].kind == "sparse-grid")
        raise refusal(f"it gives {given[0]}, and the other takes {' and '.join(taken)}{hint}")
    if first.variant == "probabilistic":
        raise refusal("it gives an ensemble, which no task takes. Make it deterministic")
    if _splitting(first) != _splitting(second):
        raise refusal("their splits differ, so one trains on the other's test. Use one splitter")

    def joined(split: str) -> SplitDatasets:
        ours, theirs = (pins.open_inputs(each, split, context) for each in (first, second))
        for axis in ("time", "lat", "lon"):
            if not np.array_equal(ours[axis].read(), theirs[axis].read()):
                raise refusal(f"their {split} data differs in {axis}. Give both the same target")
        return msgspec.structs.replace(second.part(split), inputs_dataset=ours.name)

    shared = first.parts.keys() & second.parts.keys()
    return second.replace(
        name=check_name(name),
        title="",
        inputs=first.inputs,
        chain=(*_links(first), *_links(second)),
        files={},
        data=None,
        draft_hash="",
        baseline_scores={},
        **{split: joined(split) if split in shared else None for split in second.parts},
    )


def _form(carrier: Carrier) -> str:
    field = next(iter(carrier.variables.values()))
    return f"{carrier.kind} ({', '.join(field.dims)}) in {field.units or 'no units'}"


def _splitting(contract: BenchmarkContract) -> object:
    return contract.splitter, contract.correlation_km, contract.correlation_days


def _links(contract: BenchmarkContract) -> tuple[str, ...]:
    return contract.chain or (contract.content_hash(),)
