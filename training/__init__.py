"""Batch jobs: run data sets through the engine, fit, evaluate."""
