"""Wall time, CPU time and peak memory of every command, and of the Python API."""
