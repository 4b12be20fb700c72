"""Blind challenges on storage alone: a public root, an inbox and a private root."""
