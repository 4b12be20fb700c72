"""Baselines for the geophysical tasks."""
