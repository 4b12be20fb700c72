from spectrove.contracts.metric_uses import turns  # forward # noqa
