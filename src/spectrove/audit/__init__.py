"""Checks of any contract for leaks, and for scores that reward no skill."""
