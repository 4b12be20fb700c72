"""The index of datasets, as Intake catalogs. Nothing here imports Intake."""
