"""Keeping compiled kernels where a requeued job finds them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch._inductor.runtime.cache_dir_utils import default_cache_dir

_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"


@contextmanager
def kernels_in(cache_dir: Path) -> Iterator[None]:
    """Have torch.compile use `cache_dir/kernels`, unless the user has named a folder for it.

    torch's own choice is under /tmp, which belongs to one node and often to one job.
    """
    # Importing torch may already have put its default there.
    default = default_cache_dir()
    former = os.environ.get(_VARIABLE, default)
    folder = cache_dir / "kernels"
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if Path(former) == Path(default) and os.access(nearest, os.W_OK):
        os.environ[_VARIABLE] = str(folder)
    try:
        yield
    finally:
        os.environ[_VARIABLE] = former
