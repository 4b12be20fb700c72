from spectrove.io.foreign_zarr import ZarrLimits as ZarrLimits  # forward
