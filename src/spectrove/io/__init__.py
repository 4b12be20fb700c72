"""Storage at any URL (start at `roots`), and the file formats that users bring."""
