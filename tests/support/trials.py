"""Phantom patches of many people, held in memory, and translators whose faults are known."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.datasets.record import Record
from mammostyle.digest import digest

SIDE = 32


@dataclass(frozen=True, eq=False)
class Images:
    """An ImageSet in which each person has two neighbouring images."""

    pixels: torch.Tensor
    name: str = "a"

    def __len__(self):
        return len(self.pixels)

    def read(self, indices):
        return self.pixels[list(indices)].numpy()

    @property
    def key(self):
        return digest(self.pixels.numpy().tobytes().hex())

    @property
    def people(self):
        return [f"{self.name}{index // 2}" for index in range(len(self))]

    @property
    def records(self):
        return [
            Record(Path(), f"={index}\udcff.png", str(index), person, view=("CC", "MLO")[index % 2])
            for index, person in enumerate(self.people)
        ]

    @property
    def origins(self):
        return [(0, 0)] * len(self)

    @property
    def shapes(self):
        return [tuple(self.pixels.shape[2:])] * len(self)


@cache
def patches(group):
    """[24, 1, 32, 32] of 12 people; each group has its own."""
    found = []
    for person in range(12 * group, 12 * group + 12):
        image = render(grow_anatomy(person, long_side=192, findings=()), SCANNERS["cbis"], person)
        found += [image[row : row + SIDE, 20 : 20 + SIDE] for row in (64, 96)]
    return 0.1 + 0.6 * torch.tensor(np.array(found))[:, None]


def sound(images, *, seeds=None, origins=None):
    """The target's style: a little brighter, with a fine grain."""
    generators = [torch.Generator().manual_seed(seed) for seed in seeds or range(len(images))]
    grain = torch.stack([torch.randn(images.shape[1:], generator=each) for each in generators])
    return (images + 0.05 + 0.008 * grain).clamp(0, 1)


def styled(group):
    return sound(patches(group), seeds=range(100 * group, 100 * group + 24))
