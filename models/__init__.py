"""Artifacts, and the models that score arrays."""
