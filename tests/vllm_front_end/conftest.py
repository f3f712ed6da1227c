"""vLLM's own code, as far as it runs without a GPU. `make test-vllm` installs it and runs these tests."""

import os


def pytest_configure():
    """Before vLLM is imported. The last three turn off its usage report and its search for this machine's address."""
    os.environ.update(
        VLLM_TARGET_DEVICE="cpu",
        CUDA_VISIBLE_DEVICES="",
        VLLM_NO_USAGE_STATS="1",
        DO_NOT_TRACK="1",
        VLLM_HOST_IP="127.0.0.1",
    )
