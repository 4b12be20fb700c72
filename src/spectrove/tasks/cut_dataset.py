from spectrove.tasks.cutting import CutDataset as CutDataset  # forward
