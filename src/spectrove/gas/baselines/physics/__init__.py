"""`physics`: a fit of the line shape to each record, with a small learned correction."""
