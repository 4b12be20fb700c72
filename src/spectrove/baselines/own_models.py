"""A user's own model under a contract: an estimator, a function or a PyTorch module."""

import inspect
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.baselines.interface import Baseline, SplitView, Training
from spectrove.baselines.running import Fitted, Predicted, fit, training_for, with_runtime
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import label_variables
from spectrove.datasets.context import Context
from spectrove.errors import InputError, as_names, first_few, suggest, whole_number, wrong_type
from spectrove.progress import progress
from spectrove.scoring.predictions.arrays import by_variable, from_blocks
from spectrove.scoring.predictions.datatypes import Block, Expected

_MODULE_BATCH = 256
_MAX_CATEGORIES = 1000


def fit_model(
    model: Any,
    contract: BenchmarkContract,
    context: Context,
    *,
    inputs: Sequence[str] | str | None = None,
    by_name: bool = False,
    batch_size: int | None = None,
) -> Fitted:
    """Fit a model, unless it is a callable. The options are those of `Benchmark.evaluate`."""
    if isinstance(model, str | Baseline):
        if inputs is not None or by_name or batch_size is not None:
            raise InputError(
                "A baseline reads its own data. Leave out inputs, by_name, batch_size."
            )
        return fit(model, contract, context)
    is_estimator = hasattr(model, "fit") and hasattr(model, "predict")
    if isinstance(model, type) or not (is_estimator or callable(model)):
        accepted = "an object with fit and predict, such as Ridge(), a function or a PyTorch module"
        raise wrong_type("model", model, accepted)
    names = [] if inputs is None else as_names("inputs", inputs)
    for name in set(names) - contract.features.keys():
        raise InputError(
            f"{contract.name} has no input {name!r}. {suggest(name, contract.features)}"
        )
    if batch_size is not None and by_name and not contract.by_record:
        raise InputError("With by_name, a field is handed over whole. Leave out batch_size.")
    if batch_size is not None:
        batch_size = whole_number("batch_size", batch_size, 1)
    training = training_for(contract, context)
    own = OwnModel(model, training, names, by_name, batch_size)
    seconds = own.fit() if is_estimator else None
    name = getattr(model, "__name__", type(model).__name__).strip("<>")
    return _FittedOwn(name, contract, context, own, seconds)


@dataclass
class OwnModel:
    """Hands a model its inputs in the form that it takes, and times it."""

    model: Any
    training: Training
    inputs: list[str]
    """If there are none, each split gives those of the contract's that it has."""
    by_name: bool
    batch_size: int | None
    is_estimator: bool = False
    seconds: float = 0
    """How long the model itself took for the last split, without the reading of data."""

    def __post_init__(self) -> None:
        self._categories: dict[str, NDArray[Any]] = {}

    def fit(self) -> float:
        """Fit an estimator on the training split, and return the seconds that it took."""
        contract, train, self.is_estimator = self.training.contract, self.training.train, True
        if not contract.by_record:
            raise InputError(
                f"{contract.name} scores fields, which have no matrix of records to fit on. Fit "
                "the model on load('train') and give a function, or write a spectrove.Baseline."
            )
        self.inputs = self.inputs or list(contract.features)
        if lacking := [name for name in self.inputs if name not in train]:
            raise InputError(
                f"The training split of {contract.name} has no {first_few(lacking)}, so an "
                "estimator can't learn from them. Give a function, or a spectrove.Baseline."
            )
        labels = [name for name in dict.fromkeys(label_variables(contract)) if name in train]
        if len({train[name].variable.dtype == "str" for name in labels}) > 1:
            raise InputError(
                f"One matrix can't hold both the text and the numbers of {first_few(labels)}. Fit "
                "a model for each on load('train'), and give a function that returns a dict."
            )
        x = self._argument({name: train[name].read() for name in self.inputs})
        y = _side_by_side([train[name].read() for name in labels]) if labels else None
        started = time.perf_counter()
        self.model.fit(x, y[:, 0] if y is not None and y.shape[1] == 1 else y)
        return round(time.perf_counter() - started, 6)

    def outputs(self, split: SplitView, expected: Expected) -> Iterator[tuple[Any, int]]:
        """What the model gives for each batch of a split, with the batch's rows."""
        torch, self.seconds = sys.modules.get("torch"), 0
        is_module = torch and isinstance(self.model, torch.nn.Module) and not self.is_estimator
        size = self.batch_size or (_MODULE_BATCH if is_module else None)
        with progress("predicting", expected.rows, "row") as advance:
            for arrays, rows in self._batches(split, expected, size):
                x, started = self._argument(arrays), time.perf_counter()
                output = _forward(self.model, x, torch) if is_module else self._call(x)
                self.seconds += time.perf_counter() - started
                advance(rows)
                yield output, rows

    def _batches(
        self, split: SplitView, expected: Expected, size: int | None
    ) -> Iterator[tuple[Block, int]]:
        contract = self.training.contract
        names = self.inputs or [name for name in contract.features if name in split]
        if self.by_name and not contract.by_record:  # With the coordinates, and so in one piece.
            names, size = [*names, *(n for n in split.variables if n not in contract.features)], 0
        elif not names or any(split[name].variable.dims[0] != expected.dim for name in names):
            raise InputError(
                f"The inputs ({first_few(names)}) do not all run along {expected.dim} in "
                f"{split.description.name}. Choose among them with inputs=, or pass by_name=True."
            )
        if not size:
            yield {name: split[name].read() for name in names}, expected.rows
            return
        for block in split.blocks(*names):
            for start in range(0, len(block[names[0]]), size):
                batch = {name: block[name][start : start + size] for name in names}
                yield batch, len(batch[names[0]])

    def _argument(self, arrays: Block) -> Any:
        """The inputs side by side, with text one-hot. A callable's only array keeps its shape."""
        if self.by_name:
            return arrays
        columns = [self._numbers(name, values) for name, values in arrays.items()]
        keeps_shape = not self.is_estimator and len(columns) == 1 and columns[0].ndim > 1
        matrix = columns[0] if keeps_shape else _side_by_side(columns)
        return matrix.astype(np.result_type(matrix, np.float32), copy=False)

    def _numbers(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype.kind in "biuf":
            return values
        if name not in self._categories:
            train = self.training.train
            self._categories[name] = np.unique(train[name].read() if name in train else [])
        if not 0 < len(categories := self._categories[name]) <= _MAX_CATEGORIES:
            raise InputError(
                f"{name} is text with {len(categories):,} values in training, and one-hot columns "
                f"need 1 to {_MAX_CATEGORIES:,}. Leave it out with inputs=, or pass by_name=True."
            )
        return np.asarray(values[..., None] == categories)

    def _call(self, x: Any) -> Any:
        model, contract = self.model, self.training.contract
        if not self.is_estimator:
            return model(x)
        if contract.task == "detection":  # `predict` gives a decision, where a score is due.
            if hasattr(model, "score_samples"):
                return -model.score_samples(x)  # It is high for what resembles the training data.
            if hasattr(model, "decision_function"):
                return model.decision_function(x)
            if hasattr(model, "predict_proba"):
                return model.predict_proba(x)[:, 1:].sum(axis=1)
        last = model
        while hasattr(last, "steps"):  # A Pipeline passes keywords on to its last step.
            last = last.steps[-1][1]
        has_std = "return_std" in inspect.signature(last.predict).parameters
        if contract.variant == "probabilistic" and has_std:
            return model.predict(x, return_std=True)
        return model.predict(x)


@dataclass(frozen=True)
class _FittedOwn(Fitted):
    model: Any

    def predict(self, split: str = "test") -> Predicted:
        expected, origin = self.expected(split), f"The output of {self.name}"
        outputs = self.model.outputs(self.view(split), expected)
        if not self.contract.by_record and self.model.by_name:
            outputs = list(outputs)
            if hasattr(field := outputs[0][0], "coords"):
                return with_runtime(field, self.model.seconds)
        blocks = (by_variable(output, expected, rows, origin) for output, rows in outputs)
        return with_runtime(from_blocks(blocks, expected, origin), self.model.seconds)


def _side_by_side(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    columns = [values.reshape(len(values), -1) for values in arrays]
    return columns[0] if len(columns) == 1 else np.hstack(columns)


def _forward(module: Any, x: Any, torch: Any) -> Any:
    """Call a module on tensors of its own type and device, as for inference."""
    held = (t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point())
    like = next(held, torch.empty(0))

    def tensor(values: NDArray[Any]) -> Any:
        kind = like.dtype if values.dtype.kind == "f" else None
        is_numeric = values.dtype.kind in "biuf"
        return torch.tensor(values, dtype=kind, device=like.device) if is_numeric else values

    modes = {part: part.training for part in module.modules()}
    try:
        with torch.no_grad():
            output = module.eval()(
                {n: tensor(x[n]) for n in x} if isinstance(x, dict) else tensor(x)
            )
    finally:
        for part, mode in modes.items():
            part.training = mode
    # Copying from a GPU waits for it, so that its work is timed.
    return output.cpu() if isinstance(output, torch.Tensor) else output
