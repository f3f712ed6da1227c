"""Typed settings, and the layers of profiles, files and overrides that fill them."""

from drpixel.config.loading import load_settings, with_model
from drpixel.config.settings import Settings

__all__ = ["Settings", "load_settings", "with_model"]
