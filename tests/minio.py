"""A real MinIO on loopback, at the address that the tests' environment names."""

import os
import subprocess
import time
from contextlib import suppress

import httpx


class Minio:
    def __init__(self, program, folder):
        self._url = os.environ["AWS_ENDPOINT_URL"]
        address = self._url.removeprefix("http://")
        self._command = [
            program,
            "server",
            "--quiet",
            "--address",
            address,
            "--certs-dir",
            folder / "certs",
            folder / "data",
        ]

    def __enter__(self):
        settings = {
            "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        self._process = subprocess.Popen(self._command, env=os.environ | settings, stdout=subprocess.DEVNULL)
        for _ in range(300):
            with suppress(httpx.TransportError):
                if httpx.get(f"{self._url}/minio/health/cluster", trust_env=False).is_success:
                    return self
            time.sleep(0.1)
        self.__exit__()
        raise TimeoutError("MinIO did not start")

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.__exit__()
        self.__enter__()
