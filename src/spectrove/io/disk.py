from spectrove.io.local import draft_beside  # forward # noqa
