"""Encoder features of whole sets of images, extracted once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from mammostyle.atomic import atomic_path
from mammostyle.digest import digest
from mammostyle.evaluation.batches import Batches
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.image_set import ImageSet


@dataclass(frozen=True)
class FeatureCache:
    """Keeps the features of untranslated images, which every run on the same split shares."""

    folder: Path
    batches: Batches

    def features(self, encoder: Encoder, images: ImageSet) -> Tensor:
        """`[N, D]` on the CPU, from disk if there. In a process group, every rank must call."""
        key = digest(images.key, encoder.name, encoder.size, encoder.checksum)
        file = self.folder / f"{key}.npy"
        if _on_every_rank(file.exists()):
            return torch.from_numpy(np.load(file))
        parts = self.batches.map(
            lambda _, pixels: encoder(pixels).cpu().numpy().copy(),
            images,
            f"{encoder.name} features",
        )
        features = np.concatenate(parts, dtype=np.float32)
        with atomic_path(file) as draft:
            np.save(draft, features)
        return torch.from_numpy(features)


def _on_every_rank(condition: bool) -> bool:
    """Another job may fill the cache between two ranks' looks, and they must act alike."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return condition
    answers = [False] * distributed.get_world_size()
    distributed.all_gather_object(answers, condition)
    return all(answers)
