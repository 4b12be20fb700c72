from spectrove.scoring.examples import labels_among_inputs  # forward # noqa
