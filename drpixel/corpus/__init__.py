"""Turns documents into pages and keeps them in Lance tables."""
