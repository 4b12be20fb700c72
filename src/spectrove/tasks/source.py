from spectrove.tasks.cut_dataset import CutDataset as Cut  # forward # noqa
