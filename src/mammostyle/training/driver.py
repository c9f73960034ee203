"""NVIDIA's driver, and why torch cannot use the GPUs that it has."""

import logging
import os
import subprocess
from functools import cache

import torch

log = logging.getLogger(__name__)

# The oldest driver for each major version of CUDA, from NVIDIA's "Minor Version Compatibility".
_OLDEST_DRIVER = {12: 525, 13: 580}
_INSTALL = (
    "pip install --force-reinstall torch torchvision "
    "--index-url https://download.pytorch.org/whl/cu{}"
)


def driver_version() -> str | None:
    """Such as "535.104.05". None unless `nvidia-smi` finds a GPU."""
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return None
    version = answer.stdout.partition("\n")[0].strip()
    return version if version.partition(".")[0].isdigit() else None


def why_no_cuda() -> str:
    """The cause and its remedy, when torch finds no CUDA device."""
    if _is_hidden():
        return f"CUDA_VISIBLE_DEVICES={os.environ['CUDA_VISIBLE_DEVICES']!r} hides every GPU."
    if driver := driver_version():
        return _mismatch(driver)
    advice = " Ask SLURM for some with --gpus-per-node." * ("SLURM_JOB_ID" in os.environ)
    return f"nvidia-smi finds no GPU on this machine either.{advice}"


@cache
def warn_of_idle_gpus() -> None:
    """Say, once, why the CPU stands in for a GPU that is there."""
    if not _is_hidden() and (driver := driver_version()):
        log.warning("This runs on the CPU, as torch cannot use the GPU. %s", _mismatch(driver))


def _is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def _mismatch(driver: str) -> str:
    found, built = int(driver.partition(".")[0]), torch.version.cuda
    needed = _OLDEST_DRIVER.get(int(built.partition(".")[0]), 0) if built else 0
    if built and found >= needed:
        return (
            f"The driver is {driver} and torch is built for CUDA {built}, yet CUDA does not start. "
            "Check CUDA_VISIBLE_DEVICES; `python -c 'import torch; torch.cuda.init()'` tells more."
        )
    cause = f"is built for CUDA {built}, which needs {needed} or later"
    if found < _OLDEST_DRIVER[12]:
        remedy = f"Update the driver, to {_OLDEST_DRIVER[13]} or later."
    else:
        build = "126" if found < _OLDEST_DRIVER[13] else "130"
        remedy = f"Install the build that suits this driver:\n  {_INSTALL.format(build)}"
    return (
        f"The driver is {driver}, and torch {torch.__version__} "
        f"{cause if built else 'is built without CUDA'}. {remedy}"
    )
