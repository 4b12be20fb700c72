"""Prediction files: what is expected of them, reading them lazily, and writing them."""
