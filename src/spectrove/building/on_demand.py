from spectrove.datasets.array import computed_arrays as computed_arrays  # forward
