from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.commands import program


@contextmanager
def chromium():
    """It can resolve no name, so it reaches loopback only."""
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu", "--disable-quic"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program("chromium"), args=flags) as browser,
    ):
        yield browser
