"""SPEKTRAN's dataset files: one HDF5 group a record, with its labels in a JSON attribute."""
