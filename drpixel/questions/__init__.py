"""Builds questions with gold pages from a corpus, for evaluation and training."""
