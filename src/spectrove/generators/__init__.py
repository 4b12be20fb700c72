"""Pure functions from a recipe and a range of rows to arrays."""
