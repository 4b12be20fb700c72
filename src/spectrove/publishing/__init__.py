"""Copying datasets between roots, and presenting them on the Hugging Face Hub."""
