"""Brings documents into a corpus, from folders, S3, arXiv or the released index, on Ray Data."""
