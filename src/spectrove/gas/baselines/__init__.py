"""Baselines for the gas tasks."""
