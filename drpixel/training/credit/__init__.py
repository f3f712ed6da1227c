"""Measures what each step did for the answer, and turns those credits into weights."""
