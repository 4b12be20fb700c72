"""The emulation challenge's folder of training tables, test inputs and truth."""
