from spectrove.tasks.variables import FileVariable as File  # forward # noqa
