"""Pictures of datasets, reports and splits. They need the `plot` extra."""
