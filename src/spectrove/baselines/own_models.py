"""A user's own model under a contract: an estimator, a function or a PyTorch module."""

import inspect
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.baselines.interface import Baseline, SplitView, Training
from spectrove.baselines.running import Fitted, Predicted, fit, with_runtime
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import label_variables
from spectrove.datasets.context import Context
from spectrove.errors import InputError, as_names, first_few, suggest, wrong_type
from spectrove.progress import progress
from spectrove.scoring.predictions.arrays import by_variable, from_blocks
from spectrove.scoring.predictions.datatypes import Block

_MODULE_BATCH = 256
_MAX_CATEGORIES = 1000


def fit_model(
    model: Any, contract: BenchmarkContract, context: Context, inputs: Sequence[str] | str | None
) -> Fitted:
    """Fit a model on some inputs, or on all. A callable is fitted already."""
    if isinstance(model, str | Baseline):
        if inputs is not None:
            raise InputError("A baseline chooses its own inputs. Leave out inputs=.")
        return fit(model, contract, context)
    is_estimator = hasattr(model, "fit") and hasattr(model, "predict")
    if isinstance(model, type) or not (is_estimator or callable(model)):
        accepted = "an object with fit and predict, such as Ridge(), a function or a PyTorch module"
        raise wrong_type("model", model, accepted)
    names = [*contract.features] if inputs is None else as_names("inputs", inputs)
    for unknown in set(names or [""]) - contract.features.keys():
        raise InputError(f"There is no input {unknown!r}. {suggest(unknown, contract.features)}")
    name = getattr(model, "__name__", type(model).__name__).strip("<>")
    own = _OwnModel(name, contract, context, model, inputs=names, is_estimator=is_estimator)
    return own.fitted(Training(contract, context).train) if is_estimator else own


@dataclass(frozen=True, kw_only=True)
class _OwnModel(Fitted):
    """Hands a model its inputs as one array, and times its calls without the reading of data."""

    inputs: list[str]
    is_estimator: bool
    categories: dict[str, NDArray[Any]] = field(default_factory=dict)

    def fitted(self, train: SplitView) -> Fitted:
        estimator: Any = self.model
        labels = [name for name in dict.fromkeys(label_variables(self.contract)) if name in train]
        is_mixed = len({train[name].variable.dtype == "str" for name in labels}) > 1
        if is_mixed or not self.contract.by_record:
            raise InputError(
                f"{self.contract.name} scores fields, or both text and numbers, which no matrix of "
                "records holds. Fit the model on load('train'), and give a function."
            )
        x = self._matrix({name: train[name].read() for name in self.inputs})
        y = _side_by_side([train[name].read() for name in labels]) if labels else None
        started = time.perf_counter()
        estimator.fit(x, y[:, 0] if y is not None and y.shape[1] == 1 else y)
        return replace(self, fit_s=round(time.perf_counter() - started, 6))

    def predict(self, split: str = "test") -> Predicted:
        view, expected, origin = (
            self.view(split),
            self.expected(split),
            f"The output of {self.name}",
        )
        if any(view[name].variable.dims[0] != expected.dim for name in self.inputs):
            raise InputError(
                f"The inputs ({first_few(self.inputs)}) do not all run along {expected.dim}. "
                "Choose among them with inputs=, or give `score` your predictions for `load`."
            )
        torch, times = sys.modules.get("torch"), list[float]()
        is_module = torch and isinstance(self.model, torch.nn.Module) and not self.is_estimator

        def blocks() -> Iterator[Block]:
            size, names = _MODULE_BATCH if is_module else expected.rows, self.inputs
            parts = view.blocks(*names) if is_module else [{n: view[n].read() for n in names}]
            for matrix in map(self._matrix, parts):
                for x in np.split(matrix, range(size, len(matrix), size)):
                    started = time.perf_counter()
                    output = _forward(self.model, x, torch) if is_module else self._call(x)
                    times.append(time.perf_counter() - started)
                    advance(len(x))
                    yield by_variable(output, expected, len(x), origin)

        with progress("predicting", expected.rows, "row") as advance:
            return with_runtime(from_blocks(blocks(), expected, origin), sum(times))

    def _matrix(self, arrays: Block) -> NDArray[Any]:
        """The inputs side by side, as floats. A callable's only array keeps its shape."""
        parts = [self._one_hot(n, x) if x.dtype.kind == "O" else x for n, x in arrays.items()]
        keeps_shape = not self.is_estimator and len(parts) == 1 and parts[0].ndim > 1
        matrix = parts[0] if keeps_shape else _side_by_side(parts)
        return matrix.astype(np.result_type(matrix, np.float32), copy=False)

    def _one_hot(self, name: str, texts: NDArray[Any]) -> NDArray[Any]:
        if name not in self.categories:
            train = Training(self.contract, self.context).train
            self.categories[name] = np.unique(train[name].read())
        if len(self.categories[name]) > _MAX_CATEGORIES:
            raise InputError(f"{name} has over {_MAX_CATEGORIES} texts. Leave it out with inputs=.")
        return np.asarray(texts[..., None] == self.categories[name])

    def _call(self, x: NDArray[Any]) -> Any:
        model: Any = self.model
        if not self.is_estimator:
            return model(x)
        if self.contract.task == "detection":  # `predict` gives a decision, where a score is due.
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
        is_asked = has_std and self.contract.variant == "probabilistic"
        return model.predict(x, return_std=True) if is_asked else model.predict(x)


def _side_by_side(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    columns = [values.reshape(len(values), -1) for values in arrays]
    return columns[0] if len(columns) == 1 else np.hstack(columns)


def _forward(module: Any, x: NDArray[Any], torch: Any) -> Any:
    """Call a module on a tensor of its own type and device, as for inference."""
    held = (t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point())
    like, modes = next(held, torch.empty(0)), {part: part.training for part in module.modules()}
    try:
        with torch.no_grad():
            output = module.eval()(torch.tensor(x, dtype=like.dtype, device=like.device))
    finally:
        for part, mode in modes.items():
            part.training = mode
    # Copying from a GPU waits for it, so that its work is timed.
    return output.cpu() if isinstance(output, torch.Tensor) else output
