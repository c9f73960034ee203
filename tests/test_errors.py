import resource

import numpy as np
import pytest
import torch
from runs import refusal

from mammostyle.atomic import atomic_path
from mammostyle.checkpoints.loading import read_tensors
from mammostyle.errors import UserError, explained
from mammostyle.patches.array_file import ArrayFile


def test_a_full_disk_is_named_with_its_file_and_leaves_no_draft(tmp_path):
    def write():
        with atomic_path(tmp_path / "pixels.npy") as draft, draft.open("wb") as file:
            rows = ArrayFile(file, (4, 100), np.uint16)
            resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
            rows[3] = np.ones(100)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(UserError, match=r"pixels\.npy .* disk is full"), explained():
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("library", [np, torch])
def test_a_lack_of_memory_names_what_to_lower(library):
    with pytest.raises(UserError, match=r"(?s)Out of memory.*batch_size"), explained():
        library.empty(2**57)


def test_a_checkpoint_that_does_not_fit_in_memory_is_not_called_damaged(tmp_path, monkeypatch):
    (tmp_path / "last.ckpt").touch()
    monkeypatch.setattr(torch, "load", lambda *_, **__: torch.empty(2**57))
    with pytest.raises(UserError, match="Out of memory"), explained():
        read_tensors(tmp_path / "last.ckpt")


def test_a_fault_of_ours_keeps_its_traceback():
    with pytest.raises(RuntimeError), explained():
        torch.ones(2) + torch.ones(3)


@pytest.mark.parametrize("key", ["source.root", "output_dir", "cache_dir"])
def test_a_loop_of_links_is_named(tmp_path, key):
    (tmp_path / "one").symlink_to("two")
    (tmp_path / "two").symlink_to("one")
    sound = [f"{each}={tmp_path / each}" for each in ("source.root", "output_dir", "cache_dir")]
    assert "leads back to itself" in refusal("inspect", *sound, f"{key}={tmp_path / 'one'}")
