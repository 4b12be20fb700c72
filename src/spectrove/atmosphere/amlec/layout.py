from spectrove.atmosphere.amlec import OUR_MODEL as OUR_MODEL  # forward # noqa
