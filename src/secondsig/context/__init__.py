"""Knowing the code: what imports what."""
