"""Imports the page index and images that the paper's authors released."""
