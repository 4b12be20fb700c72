"""Datasets as Zarr stores with a manifest. This package knows no physics."""
