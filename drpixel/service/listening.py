"""The listening socket, web folder and telemetry options that the service and the review page share."""

import socket
from pathlib import Path
from typing import Any

from drpixel.errors import DrpixelError

WEB = Path(__file__).parent / "web"
NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


def listen(host: str, port: int) -> socket.socket:
    """Opens a listening socket. Port 0 is any free one."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise DrpixelError(f"Cannot listen on {host}:{port} ({reason}); choose another address or --port.") from None
