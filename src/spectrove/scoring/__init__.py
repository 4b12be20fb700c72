"""Contracts, the one scorer, and reports. This package imports no generator."""
