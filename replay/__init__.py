"""Data set readers, the fleet simulator and pacing."""
