"""Checks on values that their types cannot express."""

from drpixel.errors import UsageError


def require_positive(settings: object, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        if value is not None and not value > 0:
            raise UsageError(f"The setting {name} must be greater than 0, not {value}.")
