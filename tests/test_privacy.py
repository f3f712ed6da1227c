import ipaddress
import os
import re
import subprocess

import pytest

from drpixel.config import load_settings
from drpixel.models.encoders import load_encoder
from drpixel.models.loading import model_folder
from tests.commands import DRPIXEL, program
from tests.pdfs import write_pdf

pytestmark = pytest.mark.slow

READER = "HuggingFaceTB/SmolVLM-256M-Instruct"


def test_a_local_run_uses_only_loopback_and_leaves_the_home_folder_alone(tmp_path):
    """The main job with a cluster of its own, a key in the environment, and models that are cached."""
    from huggingface_hub.constants import HF_HUB_CACHE

    load_encoder(load_settings().embedder)
    model_folder(READER)
    write_pdf(tmp_path / "pdfs/a.pdf", ["The lighthouse is 41 metres tall."])
    (tmp_path / "home").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "AWS_"))}
    environment |= {"HOME": str(tmp_path / "home"), "HF_HUB_CACHE": HF_HUB_CACHE, "OPENAI_API_KEY": "unused"}
    trace = [
        program("strace"),
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,bind,sendto,sendmsg",
        "-s",
        "64",
        "-o",
        "calls",
    ]
    ask = ["ask", "How tall is the lighthouse?", "--pdfs", "pdfs", "--model", READER]
    subprocess.run([*trace, *DRPIXEL, *ask], cwd=tmp_path, env=environment, check=True, timeout=600)

    calls = (tmp_path / "calls").read_text(errors="replace")
    addresses = map(ipaddress.ip_address, re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', calls))
    assert {str(getattr(address, "ipv4_mapped", None) or address) for address in addresses} - {"::1"} == {"127.0.0.1"}
    assert "htons(53)" not in calls
    assert list((tmp_path / "home").iterdir()) == []
