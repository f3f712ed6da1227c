"""Searches a corpus for pages: filters, fusion, rerankers, the baselines and remote search."""
