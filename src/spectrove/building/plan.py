from spectrove.building.job import BuildPlan  # forward # noqa
