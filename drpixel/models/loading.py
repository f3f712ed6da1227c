"""Finds or downloads a model's files, and chooses its device and number format."""

import hashlib
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drpixel.errors import DrpixelError, first_line
from drpixel.storage import is_remote, local_copy

if TYPE_CHECKING:
    import torch

_TORCH_FILES = ("*.json", "*.safetensors", "*.txt", "*.jinja", "*.model")
_USABLE_MEMORY = 0.9  # of a card; the rest is for each process's CUDA context


def model_folder(name: str, files: tuple[str, ...] = _TORCH_FILES) -> Path:
    """A local folder with the model's `files`. The hub is asked only when the cache lacks them."""
    if (folder := local_copy(name)).is_dir():
        return folder
    from huggingface_hub import constants, snapshot_download

    # The cache cannot tell a whole download from an interrupted one without asking the hub, so we note it.
    note = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", f"drpixel-{_digest(files)}")
    if note.is_file() and (commit := note.read_text()) and (folder := note.parent / "snapshots" / commit).is_dir():
        return folder
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a full disk, ahead of its error
            folder = Path(snapshot_download(name, allow_patterns=list(files)))
    except Exception as error:  # the hub's client raises many unrelated types
        raise DrpixelError(
            f"The model {name} is not a folder and cannot be downloaded ({first_line(error)}); "
            f"check its name, your connection and the room in {constants.HF_HUB_CACHE}."
        ) from error
    with suppress(OSError):  # a read-only cache still works
        note.write_text(folder.name)
    return folder


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns any error while a model loads into a DrpixelError. Each library has its own types for them."""
    try:
        yield
    except DrpixelError:
        raise
    except Exception as error:
        raise DrpixelError(f"The model {name} cannot be loaded ({first_line(error)}).") from error


def require_vision(name: str) -> None:
    """Raises unless the model takes images. Only its configuration is fetched, and not its weights."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES as kinds

    if read_config(name).get("model_type") not in kinds:
        raise DrpixelError(f"The model {name} is no chat model that takes images; name one that does.")


def read_config(name: str, file: str = "config.json") -> dict[str, Any]:
    """Reads one JSON file of a model or an adapter, without fetching its weights."""
    with loading(name):
        path = local_copy(f"{name}/{file}") if is_remote(name) else model_folder(name, (file,)) / file
        return dict(json.loads(path.read_bytes()))


def _digest(files: tuple[str, ...]) -> str:
    return hashlib.sha256(repr(files).encode()).hexdigest()[:12]


def best_device() -> str:
    """The fastest device. Raises if there is a GPU that torch cannot use, as the CPU would take far longer."""
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if _has_nvidia_gpu():
        cuda = torch.version.cuda
        remedy = f"install an NVIDIA driver for CUDA {cuda} and reboot" if cuda else "install a CUDA build of torch"
        raise DrpixelError(
            f"This machine has a GPU that torch {torch.__version__} cannot use; {remedy}, "
            "or choose the CPU by setting CUDA_VISIBLE_DEVICES to nothing."
        )
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _has_nvidia_gpu() -> bool:
    """Whether the driver lists a GPU that is not hidden, or is half upgraded and can list none."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return False
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listing.startswith("GPU ") or "version mismatch" in listing


def memory_share(gpus: float) -> float:
    """The share of a card's memory for a model that has reserved `gpus`. Ray counts fractions, but enforces none."""
    return round(_USABLE_MEMORY * min(gpus, 1), 4)


def reserved_gpus() -> float:
    """The GPUs that Ray has reserved for this process. Outside an actor with any, a whole one."""
    ray = sys.modules.get("ray")
    if ray and ray.is_initialized() and (context := ray.get_runtime_context()).get_actor_id():
        return context.get_assigned_resources().get("GPU") or 1
    return 1


def fastest_dtype(device: str) -> "torch.dtype":
    """The device's fastest float type. bfloat16 is many times slower where the hardware has to emulate it."""
    import torch

    if device.startswith("cuda"):
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device == "mps":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
