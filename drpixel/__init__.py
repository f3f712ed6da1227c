"""Page-native deep research: `ingest` documents, `search` their pages, `ask` questions of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from drpixel.errors import DrpixelError

if TYPE_CHECKING:
    from drpixel.api import ask, ingest, move, remove, search, status

__all__ = ["DrpixelError", "ask", "ingest", "move", "remove", "search", "status"]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that importing one part of the package does not import Lance."""
    if name in __all__:
        return getattr(import_module("drpixel.api"), name)
    raise AttributeError(f"module 'drpixel' has no attribute {name!r}")
