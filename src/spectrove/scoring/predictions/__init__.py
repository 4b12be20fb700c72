"""Reading and writing predictions. Start at `reader.open_predictions`."""

from spectrove.scoring.predictions.datatypes import BLOCK_BYTES as BLOCK_BYTES  # forward # noqa
from spectrove.scoring.predictions.datatypes import Block as Block  # forward
from spectrove.scoring.predictions.datatypes import Coordinate as Coordinate  # forward
from spectrove.scoring.predictions.datatypes import Expected as Expected  # forward
from spectrove.scoring.predictions.datatypes import Predictions as Predictions  # forward
from spectrove.scoring.predictions.datatypes import as_floats as as_floats  # forward
from spectrove.scoring.predictions.datatypes import declared_runtime as declared_runtime  # forward
from spectrove.scoring.predictions.datatypes import rows_per_block as rows_per_block  # forward
from spectrove.scoring.predictions.datatypes import VariableSpec as Quantity  # forward

__all__ = ["Quantity"]
