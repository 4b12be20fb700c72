"""Spectrove beside its peers. `python -m benchmarks` runs every topic."""
