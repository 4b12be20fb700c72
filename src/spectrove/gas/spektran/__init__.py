"""SPEKTRAN's HDF5 files. A dataset has a group for each record, with its labels as JSON."""

RECORDS = "records"
PREDICTIONS = "predictions"
