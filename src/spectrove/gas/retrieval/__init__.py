"""The `physics` baseline: retrieving a gas's state by fitting a model of its signal."""
