from spectrove.scoring.predictions.reader import PredictionsLike as PredictionsLike  # forward # noqa
from spectrove.scoring.predictions.reader import open_predictions as open_predictions  # forward # noqa
