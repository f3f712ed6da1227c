"""Settings for fetching papers from arXiv."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from drpixel.config.validation import require_positive
from drpixel.errors import UsageError

_MIN_PAUSE_SECONDS = 3.0


@dataclass
class ArxivSettings:
    oai_url: str = "https://oaipmh.arxiv.org/oai"
    pdf_url: str = "https://export.arxiv.org/pdf"  # the host that arXiv sets aside for programs
    pause_seconds: float = _MIN_PAUSE_SECONDS  # between requests; only a mirror may be asked faster
    wave_seconds: float = 120  # of downloading between ingests: what a crash can lose

    def __post_init__(self) -> None:
        require_positive(self, "pause_seconds", "wave_seconds")
        for url in (self.oai_url, self.pdf_url):
            if not url.startswith(("http://", "https://")):
                raise UsageError(f"An address for arXiv must start with http:// or https://, unlike {url!r}.")
            if self.pause_seconds < _MIN_PAUSE_SECONDS and f".{urlsplit(url).hostname}".endswith(".arxiv.org"):
                raise UsageError("arXiv's terms allow one request every three seconds; raise arxiv.pause_seconds.")
