"""Benchmarks, grading, runs, sweeps and reports. `workflows` has the operations as Python functions."""
