"""Reopening a built store: listing 20,000 files, reading their tables, splitting, three draws."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from archive import write_archive
from timing import Row, race, seconds, within

from mammostyle.config.request import Request
from mammostyle.config.verbs import resolve
from mammostyle.datasets.headers import SETTLED_NS
from mammostyle.datasets.record import SPLITS
from mammostyle.datasets.splits import split_domains
from mammostyle.workflows.inputs import Inputs, open_domain, open_patches

FILES = 20_000
# Reopening reads no pixels, so they may be few.
PATCHES = [
    "data.patch_size=16",
    "data.stride=8",
    "data.fit=none",
    "data.patches={train:30,validation:10,test:70}",
]


def run(device: torch.device) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        write_archive(Path(scratch, "vdm"), FILES)
        time.sleep(SETTLED_NS / 1e9)
        places = [f"data_dir={scratch}", f"cache_dir={scratch}/cache"]
        _, config = resolve(Request.parse("inspect", ["task=vdm_to_cbis", *places, *PATCHES]))
        built = []
        first = seconds(lambda: built.append(reopen(config)))
        if reopen(config) != built.pop():
            raise AssertionError("The reopened records or patches differ from those first read.")
        (again,) = race(lambda: reopen(config), rounds=5)
    note = f"the same records and patches as at first, which took {first:.0f} s"
    yield within(f"Reopening a store of {FILES:,} files", again, 3, note)


def reopen(config: Inputs) -> object:
    domain = open_domain(config, "source")
    (parts,) = split_domains([domain.records], config.split_seed)
    return domain, open_patches(config, {"source": parts}, SPLITS)
