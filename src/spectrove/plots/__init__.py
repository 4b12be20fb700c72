"""Pictures of datasets and reports. They need the `plot` extra."""
