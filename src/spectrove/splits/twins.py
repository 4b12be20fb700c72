from spectrove.splits.overlap import find_twins as find_twins  # forward # noqa
