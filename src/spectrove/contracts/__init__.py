"""The document that defines a benchmark, its pins, and the registry."""
