"""Finds pages."""
