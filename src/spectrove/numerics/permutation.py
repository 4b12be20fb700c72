from spectrove.numerics.streams import permuted as permuted  # forward # noqa
