"""Fetches papers from arXiv into a corpus, and keeps them up to date."""
