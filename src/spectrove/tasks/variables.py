from spectrove.tasks.reading import FileVariable as FileVariable  # forward
