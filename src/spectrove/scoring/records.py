from spectrove.scoring.record_order import in_order  # forward # noqa
