"""Encoder features of whole sets of patches, extracted once."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mammostyle.atomic import atomic_path
from mammostyle.digest import digest
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.store import Patches
from mammostyle.progress import progress


def batches(
    patches: Patches, size: int, device: torch.device, description: str
) -> Iterator[tuple[range, Tensor]]:
    """The indices and the pixels of each batch."""
    for start in progress(range(0, len(patches), size), description):
        indices = range(start, min(start + size, len(patches)))
        yield indices, torch.from_numpy(patches.read(indices)).to(device)


@dataclass(frozen=True)
class FeatureCache:
    """Keeps the features of untranslated patches, which every run on the same split shares."""

    folder: Path
    batch_size: int
    device: torch.device

    def features(self, encoder: Encoder, patches: Patches) -> Tensor:
        key = digest(patches.key, encoder.name, encoder.size, encoder.checksum)
        file = self.folder / f"{key}.npy"
        if not file.exists():
            parts = batches(patches, self.batch_size, self.device, f"{encoder.name} features")
            features = torch.cat([encoder(images).cpu() for _, images in parts])
            with atomic_path(file) as draft:
                np.save(draft, features.numpy())
        return torch.from_numpy(np.load(file))
