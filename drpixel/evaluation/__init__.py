"""Benchmarks, grading, runs, sweeps and reports."""
