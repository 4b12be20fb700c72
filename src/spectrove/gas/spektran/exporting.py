from spectrove.gas.spektran.dataset_files import write_dataset as write_dataset  # forward # noqa
