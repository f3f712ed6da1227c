"""Encoders of pages and queries, and chat models."""
