"""Starts or joins Ray, and runs resumable jobs on it."""
