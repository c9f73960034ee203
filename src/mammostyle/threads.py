"""Sharing many small jobs among the processor's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

S = TypeVar("S")
T = TypeVar("T")

# A processor is quickest on what fits its cache, and a GPU on few large calls.
CPU_CHUNK_PIXELS = 2**16
GPU_CHUNK_PIXELS = 2**20
_CPU = torch.device("cpu")


def chunked(images: torch.Tensor) -> list[torch.Tensor]:
    """A few images at a time, so that memory does not grow with a batch."""
    pixels = CPU_CHUNK_PIXELS if images.is_cpu else GPU_CHUNK_PIXELS
    return list(images.split(max(1, pixels // images[0].numel())))


def side_by_side(work: Callable[[S], T], jobs: Sequence[S], device: torch.device = _CPU) -> list[T]:
    """`work` for every job, in order, on as many threads as torch may use. None has gradients.

    One patch is too small for torch to share its operations out, and NumPy never does. Work
    on another `device` stays on this thread.
    """
    cores, work = torch.get_num_threads(), torch.no_grad()(work)
    if cores == 1 or len(jobs) < 2 or device.type != "cpu":
        return [work(job) for job in jobs]
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(work, jobs))
    finally:
        torch.set_num_threads(cores)
